"""Answers that wait for a delivery. They wait on the event loop, and so hold no thread."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import partial

from django.http import HttpResponse, JsonResponse

from applications.models import Application
from envvars.fleet import delivery as deliveries
from envvars.fleet.delivery import Delivery, Expectation
from envvars.fleet.serializers import delivery_json
from envvars.web.api import problems
from envvars.web.handover import Exchange, hand_over
from envvars.writing.outcome import Outcome

Render = Callable[[Delivery], HttpResponse]

_FIRST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.25

_threads = ThreadPoolExecutor(2, "delivery")


def respond(wanted: Expectation, seconds: float, render: Render) -> HttpResponse:
    """Answer once the delivery is settled, or as it stands after `seconds`."""
    deadline = time.monotonic() + seconds
    delivery = deliveries.check(wanted)
    if delivery.settled or not seconds:
        return render(delivery)
    return hand_over(render(delivery), partial(_wait, wanted, delivery, deadline, render))


def respond_to_write(application: Application, outcome: Outcome, seconds: float) -> HttpResponse:
    """The outcome with its `delivery`, or a 504 if that is not complete in time."""

    def render(delivery: Delivery) -> HttpResponse:
        found = delivery_json(delivery)
        if delivery.state in (deliveries.DELIVERED, deliveries.NO_INSTANCES):
            return JsonResponse({**asdict(outcome), "delivery": found})
        detail = delivery.detail
        if delivery.state == deliveries.PENDING:
            detail = f"The change is stored, but was not delivered in time. {detail}"
        return problems.respond(
            problems.refusal_with(
                504, f"delivery-{delivery.state}", detail, revision=outcome.revision, delivery=found
            )
        )

    wanted = deliveries.expect(application, outcome.revision, live_now=not outcome.changes)
    return respond(wanted, seconds, render)


async def _wait(
    wanted: Expectation, delivery: Delivery, deadline: float, render: Render, exchange: Exchange
) -> None:
    loop = asyncio.get_running_loop()
    ends = [
        asyncio.create_task(exchange.disconnected()),
        asyncio.create_task(exchange.stopping.wait()),
    ]
    pause = _FIRST_PAUSE_SECONDS
    try:
        while not delivery.settled and (left := deadline - time.monotonic()) > 0:
            ended, _ = await asyncio.wait(
                ends, timeout=min(pause, left), return_when=asyncio.FIRST_COMPLETED
            )
            if ended:
                break
            started = time.monotonic()
            delivery = await loop.run_in_executor(_threads, deliveries.check, wanted)
            # A large fleet, or a crowd of waiters, must leave the server time for the reports.
            pause = max(min(1.3 * pause, _LONGEST_PAUSE_SECONDS), 2 * (time.monotonic() - started))
    finally:
        for end in ends:
            end.cancel()
    await exchange.reply(render(delivery))
