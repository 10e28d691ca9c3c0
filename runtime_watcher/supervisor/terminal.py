"""Lends the terminal to the command, which can then read from it and gets Ctrl-C exactly once."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

_STDIN = 0


def lend(group: int) -> None:
    if _foreground() == os.getpgrp():
        # From now on we log, and take the terminal back, from the background.
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        with suppress(OSError):
            os.tcsetpgrp(_STDIN, group)
            # It was stopped if it read before it had the terminal.
            os.killpg(group, signal.SIGCONT)


def take_back(group: int) -> None:
    if _foreground() == group:
        with suppress(OSError):
            os.tcsetpgrp(_STDIN, os.getpgrp())


def suspend_with(group: int) -> None:
    """After Ctrl-Z, stop too, so that the shell gets its prompt back. Return on `fg` or `bg`."""
    if _foreground() == group:
        take_back(group)
        os.killpg(os.getpgrp(), signal.SIGTSTP)
        lend(group)
        with suppress(OSError):
            os.killpg(group, signal.SIGCONT)


def _foreground() -> int | None:
    try:
        return os.tcgetpgrp(_STDIN)
    except OSError:
        return None
