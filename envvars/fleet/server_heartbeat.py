"""Each server tells Redis that it can take reports, so that a spell when none could is known."""

import asyncio
import logging
from collections.abc import Callable

from django.utils import timezone

from envvars.fleet import store
from envvars.support import metrics

logger = logging.getLogger(__name__)

_SECONDS = 1.0


class ServerHeartbeat:
    def __init__(self) -> None:
        self.redis_answers: bool | None = None

    async def run(self, takes_reports: Callable[[], bool]) -> None:
        while True:
            answers = await asyncio.to_thread(_beat, takes_reports())
            if not answers and self.redis_answers is not False:
                logger.error("Redis is away. Changes are delivered, but instances are unknown.")
            elif answers and self.redis_answers is False:
                logger.info("Redis is back.")
            self.redis_answers = answers
            metrics.REDIS_UP.set(answers)
            await asyncio.sleep(_SECONDS)


def _beat(takes_reports: bool) -> bool:
    try:
        if takes_reports:
            store.heartbeat(timezone.now())
        else:
            store.ping()
    except store.FleetUnavailable:
        return False
    return True
