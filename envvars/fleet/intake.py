"""Gathers reports on the event loop, so that many share one round trip to Redis."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from threading import Semaphore
from typing import Any

from django.utils import timezone

from applications.errors import Unavailable
from envvars.fleet import reporting, store
from envvars.fleet.store import Recorded
from envvars.fleet.updates import Report
from runtime_watcher.protocol.reports import ANSWER_SECONDS

# How long a report with no news waits for company.
_LINGER_SECONDS = 0.1
_MOST_AT_ONCE = 200
# Batches that wait for the delivery metric. While MongoDB is that slow, later ones are not counted.
_MOST_UNMEASURED = 500


@dataclass
class _Waiting:
    application_pk: Any
    report: Report
    result: asyncio.Future[Recorded]
    since: float = field(default_factory=time.monotonic)


class Intake:
    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []
        self._urgent = asyncio.Event()
        self._draining: asyncio.Task[None] | None = None
        self._recorder = ThreadPoolExecutor(1, "intake")
        # Apart, because it may ask MongoDB, which must not hold reports up.
        self._measurer = ThreadPoolExecutor(1, "intake-metrics")
        self._room_to_measure = Semaphore(_MOST_UNMEASURED)

    async def take(self, application_pk: Any, report: Report) -> dict[str, Any] | None:
        """As `reporting.take`, for an application that has reported a moment ago."""
        waiting = _Waiting(application_pk, report, asyncio.get_running_loop().create_future())
        self._waiting.append(waiting)
        if report.may_have_news:
            self._urgent.set()
        if not self._draining or self._draining.done():
            self._draining = asyncio.create_task(self._drain())
        return reporting.answer(report, await waiting.result)

    async def _drain(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(_LINGER_SECONDS):
                await self._urgent.wait()
        self._urgent.clear()
        batch, self._waiting = self._waiting, []
        for start in range(0, len(batch), _MOST_AT_ONCE):
            await self._record(batch[start : start + _MOST_AT_ONCE])
        if self._waiting:
            self._draining = asyncio.create_task(self._drain())

    async def _record(self, batch: list[_Waiting]) -> None:
        oldest, now = time.monotonic() - ANSWER_SECONDS, timezone.now()
        timely = [each for each in batch if each.since > oldest]
        reports = [(each.application_pk, each.report) for each in timely]
        failure: Exception = Unavailable("This server has more reports than it can take.")
        try:
            results = await asyncio.wrap_future(self._recorder.submit(store.record, reports, now))
        except Exception as error:  # noqa: BLE001 - each request raises it
            failure = error
        else:
            for each, recorded in zip(timely, results, strict=True):
                if not each.result.done():
                    each.result.set_result(recorded)
            self._measure(reporting.arrivals(reports, results), now)
        for each in batch:
            if not each.result.done():
                each.result.set_exception(failure)

    def _measure(self, arrived: reporting.Arrivals, now: datetime) -> None:
        if arrived and self._room_to_measure.acquire(blocking=False):
            job = self._measurer.submit(reporting.measure, arrived, now)
            job.add_done_callback(lambda _: self._room_to_measure.release())
