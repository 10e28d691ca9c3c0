"""Commands that are started, or start others, in unusual ways."""

import socket
import sys

import psutil
import pytest

from tests.runtime_watcher.support.traffic import get
from tests.runtime_watcher.support.watching import PROGRAMS, PROMPTLY, WATCH
from tests.support.processes import is_alive
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

# Does what systemd does for a socket unit.
ACTIVATE = """
import os, socket, sys
listener = socket.create_server(("127.0.0.1", 0))
print("port", listener.getsockname()[1], flush=True)
os.set_inheritable(os.dup2(listener.detach(), 3), True)
os.environ.update(LISTEN_PID=str(os.getpid()), LISTEN_FDS="1")
os.execv(sys.argv[1], sys.argv[1:])
"""
DAEMON = """
import os, time
for _ in range(20):
    if os.fork():
        os._exit(0)
    os.setsid()
time.sleep(600)
"""


def test_socket_from_systemd_is_passed_on(scripted, run):
    gunicorn = [sys.executable, "-m", "gunicorn", "web:wsgi"]
    process = run(scripted, sys.executable, "-c", ACTIVATE, *WATCH, "--", *gunicorn, cwd=PROGRAMS)

    assert get(int(process.wait_for(r"^port (\d+)")[1])).endswith(" hello")


def test_address_that_is_taken_is_refused_at_the_start(scripted, watch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        process = watch(scripted, f"--listen=127.0.0.1:{taken.getsockname()[1]}", "--", "true")

        assert process.wait() == 78
    assert "Address already in use" in process.stderr[-1]


def test_command_that_keeps_forking_away_leaves_nothing(scripted, watch, tmp_path):
    process = watch(scripted, "--", sys.executable, "-c", DAEMON, tmp_path)

    assert process.wait() == 0

    left = [
        each
        for each in psutil.process_iter(["cmdline"])
        if str(tmp_path) in (each.info["cmdline"] or ()) and is_alive(each)
    ]
    for each in left:
        each.kill()
    assert left == []


def test_fork_that_python_did_not_hear_of_is_counted_as_behind(scripted, probe):
    process = probe(scripted)
    process.ask("import ctypes; libc = ctypes.PyDLL(None)")
    worker = process.ask("libc.fork() or libc.pause()")

    scripted.change({"MOOD": "calm"})

    report = scripted.wait_for_report(pid=worker, effect="unknown")
    assert (report["revision"], report["effect_keys"]) == (1, ["MOOD"])
    psutil.Process(worker).kill()
    scripted.wait_for_effect("in_use")


def test_long_lived_child_makes_the_effect_unknown_and_a_waiting_shell_does_not(scripted, watch):
    probe = f"{sys.executable} {PROGRAMS / 'probe.py'}; true"
    process = watch(scripted, "--", "sh", "-c", probe).ready()
    scripted.change({"MOOD": "calm"})
    scripted.wait_for_effect("in_use")
    child = process.ask("__import__('subprocess').Popen(['sleep', '600']).pid")

    scripted.change({"MOOD": "glad"})

    [report] = scripted.wait_for_effect("unknown")
    assert report["effect_cause"] == f"process {child} (sleep) does not follow changes"
    assert not [r for r in scripted.reports if r["revision"] == 3 and r["effect"] == "in_use"]


@pytest.mark.parametrize(("health", "effect"), [("", "unknown"), ("true", "in_use")])
def test_signal_proves_nothing_without_a_health_command(scripted, watch, health, effect):
    options = ["--on-change=signal:WINCH", *PROMPTLY, "--health-command", health]
    watch(scripted, *options, "--health-interval=0.1", "--", "sleep", "600")
    wait_until(scripted.running)

    scripted.change({"GREETING": "changed"})

    scripted.wait_for_effect(effect)
