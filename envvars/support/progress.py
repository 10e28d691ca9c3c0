"""Progress as plain lines, which read as well in a job's log as on a terminal."""

import time
from collections.abc import Callable

_SECONDS_BETWEEN_LINES = 2


class Progress:
    def __init__(self, say: Callable[[str], object] = lambda _: None) -> None:
        self._say = say
        self._step, self._done, self._total, self._shown = "", 0, 0, 0.0

    def begin(self, step: str, total: int = 0) -> None:
        self._step, self._done, self._total, self._shown = step, 0, total, time.monotonic()
        self._say(f"{step} ...")

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if self._total and time.monotonic() - self._shown >= _SECONDS_BETWEEN_LINES:
            self._shown = time.monotonic()
            self._say(f"{self._step}: {min(self._done / self._total, 1):.0%}")
