"""What Linux lets a supervisor do and see. Elsewhere each function does nothing."""

from __future__ import annotations

import ctypes
import os
import sys
from collections import defaultdict
from pathlib import Path

from runtime_watcher.supervisor.environment import is_private

_IS_LINUX = sys.platform == "linux"
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
# Positions in /proc/PID/stat, counted from the field after the command's name.
_STATE, _PARENT, _ENVIRON_START, _ENVIRON_END, _EXIT_CODE = 0, 1, 47, 48, 49


def startup_environment() -> dict[str, str]:
    """The environment as this process got it, before anything in it made changes."""
    if not _IS_LINUX:
        return dict(os.environ)
    entries = os.fsdecode(Path("/proc/self/environ").read_bytes()).split("\0")
    return {key: value for key, _, value in (entry.partition("=") for entry in entries) if key}


def hide_credentials() -> None:
    """Keep the command, which runs as the same user, from reading them out of /proc/PPID."""
    for key in filter(is_private, list(os.environ)):
        del os.environ[key]
    stat = _stat("self")
    if not stat:
        return
    # /proc/PID/environ shows the original block, which unsetenv leaves as it is.
    address, end = int(stat[_ENVIRON_START]), int(stat[_ENVIRON_END])
    for entry in ctypes.string_at(address, end - address).split(b"\0"):
        if is_private(os.fsdecode(entry.partition(b"=")[0])):
            ctypes.memset(address, 0, len(entry))
        address += len(entry) + 1
    # Closes /proc/PID/mem and ptrace to the same user, and keeps values out of core dumps.
    _prctl(_PR_SET_DUMPABLE, 0)


def adopt_orphans() -> None:
    """Become the parent of orphaned descendants, as PID 1 is, so that none gets out of reach."""
    if _IS_LINUX:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)


def descendants(spared: frozenset[int] = frozenset()) -> set[int] | None:
    """The living descendants, but for the `spared` and theirs. None if they cannot be listed."""
    if not _stat("self") or os.readlink("/proc/self") != str(os.getpid()):
        return None
    children = defaultdict(list)
    for name in filter(str.isdigit, os.listdir("/proc")):
        stat = _stat(name)
        if stat and stat[_STATE] != b"Z" and int(name) not in spared:
            children[int(stat[_PARENT])].append(int(name))
    found = children.pop(os.getpid(), [])
    for pid in found:
        found.extend(children.pop(pid, []))
    return set(found)


def exit_code(pid: int) -> int | None:
    """How somebody else's child ended, if it has not been reaped yet. 0 while it lives."""
    stat = _stat(str(pid))
    try:
        return os.waitstatus_to_exitcode(int(stat[_EXIT_CODE])) if stat else None
    except ValueError:
        return None


def _stat(pid: str) -> list[bytes]:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return []


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
