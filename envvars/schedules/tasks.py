from celery import shared_task

from envvars import sweeping
from envvars.schedules import running


@shared_task
def sweep() -> None:
    sweeping.each(running.due(), running.run)
