from celery import shared_task

from envvars import sweeping
from envvars.rollouts import stepping


@shared_task
def sweep() -> None:
    sweeping.each(stepping.active(), stepping.step)
