"""The command under an interactive shell's job control."""

import os
import pty
import shlex

import psutil
import pytest

from tests.runtime_watcher.support.watching import WATCH
from tests.support.waiting import wait_until

ASK = "sh -c 'echo asking $$; read line </dev/tty; echo got $line'"
WATCHED = f"{shlex.join(WATCH)} --"


@pytest.fixture
def shell(scripted, run, cleanup):
    """Bash on a terminal. `type` is its keyboard; its output goes to the usual pipes."""
    keyboard, terminal = pty.openpty()
    cleanup.callback(os.close, keyboard)
    cleanup.callback(os.close, terminal)
    # A session leader gains the first terminal that it opens.
    script = f"exec bash --norc --noediting -i <>{os.ttyname(terminal)} 2>&0"
    process = run(scripted, "bash", "-c", script, env={"HISTFILE": ""})
    process.type = lambda text: os.write(keyboard, text.encode())
    process.foreground = lambda: os.tcgetpgrp(keyboard)
    return process


def asking(shell):
    return psutil.Process(int(shell.wait_for(r"^asking (\d+)")[1]))


def wait_until_stopped(process):
    wait_until(lambda: process.status() == psutil.STATUS_STOPPED)


def test_command_with_piped_input_can_ask_at_the_terminal(shell):
    shell.type(f"echo | {WATCHED} {ASK}\n")
    asking(shell)

    shell.type("typed\n")

    shell.wait_for("^got typed")


def test_command_started_in_the_background_reads_after_fg(shell):
    shell.type(f"{WATCHED} {ASK} &\n")
    wait_until_stopped(asking(shell))

    shell.type("fg\ntyped\n")

    shell.wait_for("^got typed")


def test_pager_after_the_command_keeps_the_terminal(shell):
    shell.type(f"{WATCHED} sh -c 'echo; echo; exec sleep 300' | (read a; sleep 0.2; {ASK})\n")
    asking(shell)

    shell.type("typed\n")

    shell.wait_for("^got typed")


@pytest.mark.parametrize("script", ["read line; exec sleep 300", "exec sleep 300"])
def test_ctrl_z_stops_the_command_and_fg_resumes_it(shell, script):
    shell.type(f"{WATCHED} sh -c 'echo asking $$; {script}'\n")
    command = asking(shell)
    if script.startswith("read"):
        shell.type("typed\n")
    wait_until(lambda: command.name() == "sleep")

    shell.type("\x1a")
    wait_until_stopped(command)
    wait_until_stopped(command.parent())
    wait_until(lambda: shell.foreground() == shell.pid)
    shell.type("fg\n")

    wait_until(lambda: command.status() == psutil.STATUS_SLEEPING)
