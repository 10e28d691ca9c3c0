from celery import shared_task

from envvars.rollouts import stepping
from envvars.support import sweeping


@shared_task
def sweep() -> None:
    sweeping.each(stepping.active(), stepping.step)
