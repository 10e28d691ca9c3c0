"""The Celery application. Work is kept in MongoDB and found by sweeps: Redis only wakes them."""

import os

from celery import Celery, signals

from hyac_site.configuration import load_settings

# Django's checks would load every view, and `migrate` has run them.
os.environ.setdefault("CELERY_SKIP_CHECKS", "1")
load_settings()

# Task name, and seconds between runs. A sweep that waited long is dropped: the next does its work.
SWEEPS: dict[str, float] = {
    "hyac.backup.daily": 300,
    "hyac.signin.forget_sessions": 3600,
    "envvars.rollouts.tasks.sweep": 1,
    "envvars.schedules.tasks.sweep": 1,
    "envvars.webhooks.tasks.sweep": 1,
}

app = Celery("hyac")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.conf.beat_schedule = {
    task: {"task": task, "schedule": seconds, "options": {"expires": 5 * seconds}}
    for task, seconds in SWEEPS.items()
}
app.autodiscover_tasks()


@signals.setup_logging.connect
def _keep_djangos_logging(**_: object) -> None:
    """Celery leaves logging alone if anything receives this signal."""


@signals.worker_init.connect
def _check_before_working(**_: object) -> None:
    """With a wrong keyring, a worker would fail schedules and seal backups that nobody can open."""
    from hyac_site import preflight

    preflight.enforce()
