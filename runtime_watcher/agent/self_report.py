"""Decides when this process tells its supervisor what it has applied, and what it says."""

from __future__ import annotations

from time import monotonic

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runtime_watcher.agent.link import Message
    from runtime_watcher.agent.variables import Variables
    from runtime_watcher.callbacks import Callbacks

_LOOK_SECONDS = 1.0
_REPEAT_SECONDS = 5.0
# After a change, the program gets this long to read it, so that a key which it reads in a loop is
# not shown as needing a restart, and a callback's refusal comes together with the revision.
_SETTLE_SECONDS = 0.2
_SETTLE_STEP_SECONDS = 0.01


class SelfReport:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self.callbacks: Callbacks | None = None
        self.tracking = False
        self.applied: Message | None = None
        self._sent: Message | None = None
        self._sent_at = 0.0
        self._look_at = 0.0
        self._settled_at = 0.0

    def advance(self, applied: Message) -> None:
        self.applied = applied
        now = monotonic()
        if self._sent and not self._settled_at:
            self._settled_at = now + _SETTLE_SECONDS
            self._look_at = now + _SETTLE_STEP_SECONDS
        elif not self._sent:
            self._look_at = now

    def forget_what_was_sent(self) -> None:
        self._sent = None

    def patience(self) -> float:
        return max(self._look_at - monotonic(), 0.001)

    def due(self) -> Message | None:
        now = monotonic()
        if now < self._look_at:
            return None
        if now < self._settled_at and self._is_settling():
            self._look_at = now + _SETTLE_STEP_SECONDS
            return None
        self._settled_at, self._look_at = 0.0, now + _LOOK_SECONDS
        self._variables.tidy()
        message = self.message()
        if message is None or (message == self._sent and now < self._sent_at + _REPEAT_SECONDS):
            return None
        self._sent, self._sent_at = message, now
        return message

    def message(self) -> Message | None:
        if self.applied is None:
            return None
        report = {**self.applied, "tracking": self.tracking}
        if self.callbacks:
            report["callback_failures"] = self.callbacks.failures()
        if self.tracking:
            report.update(self._variables.reads(self._covered()))
        return {"type": "progress", "report": report}

    def _is_settling(self) -> bool:
        busy = self.callbacks is not None and self.callbacks.busy()
        return busy or bool(self._variables.stale() - self._covered())

    def _covered(self) -> set[str]:
        if self.callbacks is None:
            return set()
        return self.callbacks.covered(self._variables.current.keys() | self._variables.stale())
