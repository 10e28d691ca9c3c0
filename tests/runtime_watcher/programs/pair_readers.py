"""Reads a user and its password in every way there is, while both change and keys come and go."""

import itertools
import os
import subprocess
import sys
import threading

from runtime_watcher.agent import environ


def from_child(**options):
    output = subprocess.check_output(["env"], text=True, errors="replace", **options)
    return dict(line.partition("=")[::2] for line in output.splitlines())


def change():
    for turn in itertools.count():
        value = b"%d" % (turn % 7)
        passing = {b"PASSING_%d" % (turn % 3): b"x", b"PASSING_%d" % ((turn + 1) % 3): None}
        environ.apply({b"USER_NAME": value, **passing, b"PASSWORD": value})
        changing.set()


WAYS = {
    "copy": (1000, lambda: os.environ.copy()),
    "dict": (1000, lambda: dict(os.environ)),
    "unpacking": (1000, lambda: {**os.environ}),
    "items": (1000, lambda: dict(os.environ.items())),
    "loop": (1000, lambda: {key: os.environ[key] for key in os.environ}),
    "child": (40, from_child),
    "child given os.environ": (40, lambda: from_child(env=os.environ)),
}

sys.setswitchinterval(1e-5)
environ.install(tracking=True)
changing = threading.Event()
threading.Thread(target=change, daemon=True).start()
changing.wait()
users = set()
for name, (times, read) in WAYS.items():
    for _ in range(times):
        found = read()
        users.add(found["USER_NAME"])
        assert found["USER_NAME"] == found["PASSWORD"], name
for index in range(300):
    os.environ[f"OWN_{index}"] = "kept"
for found in (os.environ, from_child()):
    assert sum(key.startswith("OWN_") for key in found) == 300
print("users seen:", len(users))
