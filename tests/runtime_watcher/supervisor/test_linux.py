import os
import sys

from runtime_watcher.supervisor import linux


def test_looking_at_processes_interns_no_pid(monkeypatch):
    """Each would take a place in the interpreter's table, and the supervisor would grow."""
    pid, interned = os.getpid(), []
    monkeypatch.setattr(sys, "intern", lambda text: interned.append(text) or text)

    assert pid in [tree[0].pid for tree in linux.families([os.getppid()])]

    assert str(pid) not in interned
