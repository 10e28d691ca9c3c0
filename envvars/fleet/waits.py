"""Those who wait for a delivery. Redis wakes them, and one look serves all who ask the same."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field

import redis.asyncio
from django.conf import settings
from django.http import HttpResponse

from envvars.fleet import delivery as deliveries
from envvars.fleet import store
from envvars.fleet.delivery import Delivery, Expectation

Render = Callable[[Delivery], HttpResponse]

# For what changes with no report, as when an instance falls silent, and for news that was lost.
_LOOK_SECONDS = 1.0
_RESUBSCRIBE_SECONDS = 1.0
_PING_SECONDS = 5


@dataclass(eq=False)
class Waiter:
    wanted: Expectation
    until: str
    deadline: float
    render: Render
    answer: asyncio.Future[HttpResponse]


@dataclass
class _Room:
    """The waiters of one application."""

    waiters: set[Waiter] = field(default_factory=set)
    news: asyncio.Event = field(default_factory=asyncio.Event)
    task: asyncio.Task[None] | None = None


class Waits:
    def __init__(self) -> None:
        self._rooms: dict[str, _Room] = {}
        self._threads = ThreadPoolExecutor(2, "delivery")

    async def listen(self) -> None:
        """Runs for as long as the server does. Its heartbeat tells when Redis is away."""
        while True:
            with suppress(redis.RedisError, OSError):
                await self._follow()
            await asyncio.sleep(_RESUBSCRIBE_SECONDS)

    def add(self, waiter: Waiter) -> None:
        """Its `answer` comes when the wait is over. Cancel that to leave."""
        name = str(waiter.wanted.application.pk)
        room = self._rooms.setdefault(name, _Room())
        room.waiters.add(waiter)
        room.news.set()
        room.task = room.task or asyncio.create_task(self._serve(name, room))

    def hurry(self, waiter: Waiter) -> None:
        """Have it answered as things stand."""
        waiter.deadline = 0
        self._wake(str(waiter.wanted.application.pk))

    def _wake(self, name: str) -> None:
        if room := self._rooms.get(name):
            room.news.set()

    async def _follow(self) -> None:
        client = redis.asyncio.Redis.from_url(
            settings.HYAC_REDIS_URL, decode_responses=True, health_check_interval=_PING_SECONDS
        )
        async with client, client.pubsub(ignore_subscribe_messages=True) as news:
            await news.subscribe(store.NEWS)
            while True:
                if message := await news.get_message(timeout=_PING_SECONDS):
                    self._wake(message["data"])

    async def _serve(self, name: str, room: _Room) -> None:
        while room.waiters:
            soonest = min(waiter.deadline for waiter in room.waiters) - time.monotonic()
            with suppress(TimeoutError):
                async with asyncio.timeout(min(soonest, _LOOK_SECONDS)):
                    await room.news.wait()
            room.news.clear()
            started = time.monotonic()
            await self._answer([waiter for waiter in room.waiters if not waiter.answer.done()])
            # A burst of reports must have at least half of the server's time.
            await asyncio.sleep(min(time.monotonic() - started, _LOOK_SECONDS))
            room.waiters = {waiter for waiter in room.waiters if not waiter.answer.done()}
        del self._rooms[name]

    async def _answer(self, waiters: Sequence[Waiter]) -> None:
        try:
            answers = await asyncio.wrap_future(self._threads.submit(_look, waiters))
        except Exception as error:  # noqa: BLE001 - each request raises it
            for waiter in waiters:
                if not waiter.answer.done():
                    waiter.answer.set_exception(error)
            return
        for waiter, answer in answers.items():
            if not waiter.answer.done():
                waiter.answer.set_result(answer)


def _look(waiters: Sequence[Waiter]) -> dict[Waiter, HttpResponse]:
    """Instances are only counted, until there is an answer to name them in."""
    alike = defaultdict(list)
    for waiter in waiters:
        alike[waiter.wanted].append(waiter)
    answers: dict[Waiter, HttpResponse] = {}
    outage = ""
    for wanted, group in alike.items():
        # A Redis that hangs would cost each of them a time-out, one after the other.
        if outage:
            delivery = deliveries.during_outage(wanted, outage)
        else:
            delivery = deliveries.check(wanted, most=0)
        ready = _ready(group, delivery)
        if ready and not delivery.outage:
            delivery = deliveries.check(wanted)
            ready = _ready(group, delivery)
        outage = delivery.outage
        if ready:
            rendered = {render: render(delivery) for render in {each.render for each in ready}}
            answers |= {waiter: _copy(rendered[waiter.render]) for waiter in ready}
    return answers


def _copy(answer: HttpResponse) -> HttpResponse:
    """Each request adds headers of its own."""
    return HttpResponse(answer.content, answer["Content-Type"], answer.status_code)


def _ready(waiters: Sequence[Waiter], delivery: Delivery) -> list[Waiter]:
    now = time.monotonic()
    return [each for each in waiters if each.deadline <= now or delivery.ends_wait(each.until)]


waits = Waits()
