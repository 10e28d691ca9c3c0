from celery import shared_task

from envvars.rotations import claims, stepping
from envvars.support import sweeping

_threads = sweeping.Threads(most=32)


@shared_task
def sweep() -> None:
    _threads.start(claims.due().order_by("due_at").values_list("pk", flat=True), stepping.advance)
