"""What a launcher has read outlives its `exec`, in the files and variables that it made of it."""

from __future__ import annotations

import os
import sys

from runtime_watcher.agent import environ, reads

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any

    from runtime_watcher.agent.variables import Variables

# No variable can have this value.
_OUTDATED = "\0"


def call_before_each(tell: Callable[[], None]) -> None:
    """But not in a fork, whose parent stays, nor where the program starts itself over."""
    pid = os.getpid()

    def wrap(execute: Callable[..., Any]) -> Callable[..., Any]:
        def told(path: Any, argv: Sequence[Any], *rest: Any, **keywords: Any) -> Any:
            if os.getpid() == pid and list(argv[-len(sys.argv) :]) != sys.argv:
                tell()
            return execute(path, argv, *rest, **keywords)

        return told

    # The other exec functions of `os` end in these.
    os.execv, os.execve = wrap(os.execv), wrap(os.execve)


def used(variables: Variables) -> dict[str, tuple[str | None, str]]:
    """For each key that was read: our value that it had then, and where."""
    found = {}
    for name, known in reads.sites.copy().items():
        key, value = name.decode(errors="replace"), environ.data().get(name)
        if sites := list(known.values()):
            is_old = name in variables.changed and any(each.got_other_than(value) for each in sites)
            found[key] = _OUTDATED if is_old else variables.current.get(key), sites[0].line
    return found
