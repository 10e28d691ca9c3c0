"""The watcher under qemu-user, which makes up /proc/self/stat and ends it after 44 fields."""

import sys

import pytest

AS_UNDER_QEMU = """
import sys
from runtime_watcher import cli
from runtime_watcher.supervisor import linux
whole = linux._stat
linux._stat = lambda pid: whole(pid)[:42]
sys.exit(cli.main())
"""


@pytest.mark.slow
def test_command_runs_without_the_credentials_and_its_exit_code_is_kept(scripted, run):
    command = "sh", "-c", 'echo "token=$HYAC_TOKEN."; exit 3'

    process = run(scripted, sys.executable, "-c", AS_UNDER_QEMU, "--", *command)

    assert (process.wait(), process.stdout) == (3, ["token=."]), process.output
