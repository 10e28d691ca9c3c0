from celery import shared_task

from envvars.fleet import alerts
from envvars.support import sweeping


@shared_task
def sweep() -> None:
    recent = alerts.recently_written()
    sweeping.each(list(recent), lambda pk: alerts.look(pk, recent[pk]))
