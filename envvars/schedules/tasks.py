from celery import shared_task

from envvars.schedules import running
from envvars.support import sweeping


@shared_task
def sweep() -> None:
    sweeping.each(running.due(), running.run)
