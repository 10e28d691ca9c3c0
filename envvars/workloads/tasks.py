from celery import shared_task

from envvars.support import sweeping
from envvars.workloads import issuers, service

_threads = sweeping.Threads(most=16)


@shared_task
def sweep() -> None:
    service.forget_ended()
    _threads.start(issuers.due(), _refresh)


def _refresh(pk: object) -> None:
    issuers.refresh(pk)
