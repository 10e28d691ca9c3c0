"""Watchers in a process of their own, which says when the last of them has a value.

It prints "ready", then "VALUE TIME" for each value that all of them have had. The monotonic clock
is the same in every process.
"""

import json
import select
import selectors
import subprocess
import sys
import time
from collections import Counter

from propagation_parts import listeners
from tests.support.processes import ROOT, child_environment

PATIENCE_SECONDS = 120
# An unmodified program can only look again and again. This adds about a tenth of a millisecond.
POLLING_PROGRAM = f"""
import os, time
last = os.environ["{listeners.KEY}"]
os.write(1, b"ready")
while True:
    time.sleep(0.0001)
    if (value := os.environ["{listeners.KEY}"]) != last:
        last = value
        os.write(1, f"{{value}} {{time.monotonic()}}".encode())
"""


class Crowd:
    def __init__(self, command, environment, stderr=None):
        self.process = subprocess.Popen(
            [sys.executable, *command],
            env=child_environment(environment),
            cwd=ROOT,
            stdout=subprocess.PIPE,
            stderr=stderr,
            bufsize=0,
        )

    @classmethod
    def of(cls, count, kind, *arguments):
        command = ["-m", "propagation_parts.crowd", json.dumps([count, kind.__name__, arguments])]
        return cls(command, {"PYTHONPATH": f"{ROOT}:{ROOT / 'benchmarks'}"})

    @classmethod
    def real(cls, environment):
        """`manage.py watch_env` and its child."""
        command = ["manage.py", "watch_env", "--", sys.executable, "-c", POLLING_PROGRAM]
        # It logs every change.
        return cls(command, environment, subprocess.DEVNULL)

    def __enter__(self):
        try:
            self._expect("ready")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()

    def arrival(self, value):
        """When the last watcher had `value`. If one misses it, the benchmark fails."""
        return float(self._expect(value)[1])

    def _expect(self, word):
        readable, _, _ = select.select([self.process.stdout], [], [], PATIENCE_SECONDS)
        words = self.process.stdout.read(4096).decode().split() if readable else []
        if words[:1] != [word]:
            raise RuntimeError(f"not every watcher reached {word!r}; the crowd said {words}")
        return words


def listen(count, kind, arguments):
    selector = selectors.DefaultSelector()
    crowd = [getattr(listeners, kind)(*arguments) for _ in range(count)]
    for listener in crowd:
        selector.register(listener.socket, selectors.EVENT_READ, listener)
    while not all(listener.ready for listener in crowd):
        for key, _ in selector.select():
            _read(key.data)
    _say("ready")

    holders = Counter()
    while True:
        for key, _ in selector.select():
            listener = key.data
            before = listener.value
            _read(listener)
            if listener.value != before:
                holders[listener.value] += 1
                if holders[listener.value] == count:
                    _say(f"{listener.value} {time.monotonic()}")


def _read(listener):
    if not (data := listener.socket.recv(65536)):
        sys.exit("A listener's connection was closed.")
    listener.take(data)


def _say(line):
    sys.stdout.write(line + "\n")
    sys.stdout.flush()


if __name__ == "__main__":
    listen(*json.loads(sys.argv[1]))
