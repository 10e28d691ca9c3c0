"""Questions to the supervisor that wait for their answers."""

from __future__ import annotations

import os

from runtime_watcher.agent import native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from runtime_watcher.agent.link import Link, Message


class Requests:
    def __init__(self) -> None:
        self._waiting: dict[bytes, Callable[[Message | None], None]] = {}

    def ask(self, link: Link, message: Message, timeout: float) -> Message | None:
        """The answer, or None if the link was lost or the time ran out."""
        answers: list[Message | None] = []
        answered = native.allocate_lock()
        answered.acquire()

        def deliver(answer: Message | None) -> None:
            answers.append(answer)
            answered.release()

        request = os.urandom(8)
        self._waiting[request] = deliver
        try:
            link.send({**message, "request": request})
            return answers[0] if answered.acquire(timeout=timeout) else None
        except OSError:
            return None
        finally:
            self._waiting.pop(request, None)

    def answer(self, request: bytes, message: Message | None) -> None:
        if deliver := self._waiting.pop(request, None):
            deliver(message)

    def abandon(self) -> None:
        for request in list(self._waiting):
            self.answer(request, None)
