import os
import pty
import signal
import subprocess
import sys

import psutil
import pytest

from tests.runtime_watcher.support.watching import PROGRAMS, WATCH
from tests.support.processes import child_environment, is_alive
from tests.support.waiting import wait_until

SLOW_TO_STOP = [sys.executable, PROGRAMS / "slow_to_stop.py"]
# One in the command's group, one that has left it, and one that ignores SIGTERM.
LITTER = "sleep 300 & setsid sleep 300 & (trap '' TERM; echo littered; exec sleep 300) &"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_command_gets_a_stop_signal_once_and_has_time_to_finish(scripted, watch, number):
    process = watch(scripted, "--", *SLOW_TO_STOP).ready()

    os.killpg(process.pid, number)
    process.wait_for(f"got {number.name}")
    process.send_signal(signal.SIGUSR1)
    process.wait_for("got SIGUSR1")
    process.write_line("finished")

    assert process.wait() == 7
    assert process.stdout[1:] == [f"got {number.name}", "got SIGUSR1", "read finished"]


def test_command_reads_the_terminal_and_gets_ctrl_c_once(scripted, cleanup):
    keyboard, terminal = pty.openpty()
    cleanup.callback(os.close, keyboard)
    process = subprocess.Popen(
        ["setsid", "--ctty", *WATCH, "--", *SLOW_TO_STOP],
        env=child_environment(scripted.environment),
        stdin=terminal,
        stdout=subprocess.PIPE,
        text=True,
    )
    os.close(terminal)
    cleanup.callback(process.kill)
    assert process.stdout.readline().startswith("ready")

    os.write(keyboard, b"\x03")
    assert process.stdout.readline() == "got SIGINT\n"
    os.write(keyboard, b"typed\n")

    assert process.communicate()[0] == "read typed\n"
    assert process.returncode == 7


def test_command_that_will_not_stop_is_killed_after_the_grace_period(scripted, watch):
    process = watch(scripted, "--grace-period", "0.3", "--", *SLOW_TO_STOP).ready()

    assert process.stop() == 128 + signal.SIGKILL


@pytest.mark.parametrize("ending", ["signal", "itself"])
def test_no_descendant_is_left(scripted, watch, ending):
    process = watch(scripted, "--grace-period", "0.3", "--", "sh", "-c", f"{LITTER} read line")
    process.wait_for("littered")
    descendants = process.descendants()

    if ending == "signal":
        process.send_signal(signal.SIGTERM)
    else:
        process.write_line("end")
    process.wait()

    assert len(descendants) == 4
    assert not any(map(is_alive, descendants))


def test_orphans_are_adopted_and_reaped(scripted, watch):
    process = watch(scripted, "--", "sh", "-c", "(sleep 300 & echo orphan $!); read line")
    orphan = psutil.Process(int(process.wait_for(r"orphan (\d+)")[1]))
    wait_until(lambda: orphan.ppid() == process.pid)

    orphan.kill()

    wait_until(lambda: not psutil.pid_exists(orphan.pid))
    assert process.running


@pytest.mark.parametrize(("end", "status"), [("exit 0", 0), ("exit 3", 3), ("kill -SEGV $$", 139)])
def test_exit_status_is_passed_on_during_an_outage(scripted, watch, start_proxy, end, status):
    proxy = start_proxy(scripted.port)
    script = f"ulimit -c 0; echo up; read line; {end}"
    process = watch(scripted, "--", "sh", "-c", script, env={"HYAC_URL": proxy.url})
    process.wait_for("^up")
    proxy.freeze()

    process.write_line("go")

    # Far below what the frozen connection's own time-outs would add up to.
    assert process.wait(timeout=9) == status
    assert process.stdout == ["up"]


def test_command_inherits_no_ignored_or_blocked_signal(scripted, watch):
    show = ["grep", "-E", "^Sig(Ign|Blk)", "/proc/self/status"]
    process = watch(scripted, "--", *show)

    assert process.wait() == 0
    blocked, ignored = (int(line.split()[1], 16) for line in process.stdout)
    assert blocked == 0
    assert not ignored & (1 << signal.SIGPIPE - 1)


def test_missing_command_exits_127_with_one_line(scripted, watch):
    process = watch(scripted, "--", "no-such-program", "--flag")

    assert process.wait() == 127
    assert process.stderr == ["hyac-watch: error: no-such-program: command not found"]


def test_script_saved_on_windows_is_not_said_to_be_missing(scripted, watch, tmp_path):
    script = tmp_path / "start.sh"
    script.write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    script.chmod(0o755)

    process = watch(scripted, "--", script)

    assert process.wait() == 127
    assert "Windows line endings" in process.stderr[-1]


def test_file_that_cannot_be_run_exits_126(scripted, watch):
    process = watch(scripted, "--", PROGRAMS / "probe.py")

    assert process.wait() == 126
    assert "Permission denied" in process.stderr[-1]


def test_signal_before_the_first_snapshot_ends_the_wait(scripted, watch):
    scripted.answers["stream"] = (503, {"detail": "MongoDB is away"})
    process = watch(scripted, "--", "echo", "started")
    process.wait_for_log("waiting up to 30 s")

    assert process.stop() == 128 + signal.SIGTERM
    assert process.stdout == []
