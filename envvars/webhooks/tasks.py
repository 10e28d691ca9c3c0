from celery import shared_task

from envvars.support import sweeping
from envvars.webhooks import delivering
from envvars.writing import outbox


@shared_task
def sweep() -> None:
    sweeping.each(outbox.behind(), outbox.catch_up)
    delivering.start_senders()
