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
from runtime_watcher.protocol.reports import IN_USE

Render = Callable[[Delivery], HttpResponse]

_FIRST_PAUSE_SECONDS = 0.005
_LONGEST_PAUSE_SECONDS = 0.25

_threads = ThreadPoolExecutor(2, "delivery")


def respond(wanted: Expectation, seconds: float, until: str, render: Render) -> HttpResponse:
    """Answer once what is waited for is settled, or as it stands after `seconds`."""
    deadline = time.monotonic() + seconds
    delivery = deliveries.check(wanted)
    if delivery.ends_wait(until) or not seconds:
        return render(delivery)
    return hand_over(render(delivery), partial(_wait, wanted, until, delivery, deadline, render))


def respond_to_write(
    application: Application, outcome: Outcome, seconds: float, until: str
) -> HttpResponse:
    """The outcome with its `delivery`, or a 504 if that is not complete in time."""

    def render(delivery: Delivery) -> HttpResponse:
        found = delivery_json(delivery)
        if shortfall := _shortfall(delivery, until):
            return problems.respond(
                problems.refusal_with(504, *shortfall, revision=outcome.revision, delivery=found)
            )
        return JsonResponse({**asdict(outcome), "delivery": found})

    who = deliveries.AT_WRITE if outcome.changes else deliveries.LIVE
    return respond(deliveries.expect(application, outcome.revision, who), seconds, until, render)


def _shortfall(delivery: Delivery, until: str) -> tuple[str, str] | None:
    """The problem's code and detail."""
    if until == IN_USE:
        detail = f"The change is stored, but is not known to be in use. {delivery.use.detail}"
        return None if delivery.use.proven else ("not-in-use", detail)
    if delivery.state == deliveries.PENDING:
        detail = f"The change is stored, but was not delivered in time. {delivery.detail}"
        return "delivery-pending", detail
    return ("delivery-unknown", delivery.detail) if delivery.state == deliveries.UNKNOWN else None


async def _wait(
    wanted: Expectation,
    until: str,
    delivery: Delivery,
    deadline: float,
    render: Render,
    exchange: Exchange,
) -> None:
    loop = asyncio.get_running_loop()
    ends = [
        asyncio.create_task(exchange.disconnected()),
        asyncio.create_task(exchange.stopping.wait()),
    ]
    pause = _FIRST_PAUSE_SECONDS
    try:
        while not delivery.ends_wait(until) and (left := deadline - time.monotonic()) > 0:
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
