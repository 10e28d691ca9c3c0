"""Queueing messages: for revisions by a cursor, off the write path; for the rest at once."""

import uuid
from datetime import datetime
from typing import Any

from django.utils import timezone

from applications.models import Application
from applications.mongo import database
from envvars.models import Head, Message, Revision, Webhook

_REVISIONS_AT_ONCE = 100


def announce(application: Application, event_type: str, **data: Any) -> None:
    """Queue an event for each webhook, in the transaction of what it tells."""
    for webhook in Webhook.objects.filter(application=application):
        message(webhook, event_type, **data).save()


def message(
    webhook: Webhook, event_type: str, time: datetime | None = None, **data: Any
) -> Message:
    event = {
        "type": event_type,
        "timestamp": (time or timezone.now()).isoformat(),
        "data": {"app_id": webhook.application.app_id, **data},
    }
    return Message(webhook=webhook, message_id=f"msg_{uuid.uuid4().hex}", event=event)


def behind() -> list[Any]:
    """The webhooks that have revisions to queue."""
    webhooks = list(Webhook.objects.values_list("pk", "application_id", "cursor"))
    heads = Head.objects.filter(pk__in=[application for _, application, _ in webhooks])
    latest = dict(heads.values_list("pk", "revision"))
    return [pk for pk, application, cursor in webhooks if latest.get(application, 0) > cursor]


def catch_up(pk: Any) -> None:
    """The messages and the cursor commit together, so no revision is missed or queued twice."""

    def work() -> None:
        webhook = Webhook.objects.filter(pk=pk).first()
        if not webhook:
            return
        batch = database.Batch()
        new = Revision.objects.filter(application=webhook.application, number__gt=webhook.cursor)
        for revision in new.defer("changes").order_by("number")[:_REVISIONS_AT_ONCE]:
            queued = message(
                webhook,
                "variables.changed",
                revision.time,
                epoch=revision.epoch,
                revision=revision.number,
                kind=revision.kind,
                actor=revision.actor,
                reason=revision.reason,
                keys=revision.keys,
            )
            # Not random, so that it is known for a repeat even if a restore moves the cursor back.
            queued.message_id = f"msg_{pk}_{revision.epoch}_{revision.number}"
            batch.insert(queued)
            webhook.cursor = revision.number
        batch.update(Webhook, {"_id": pk}, {"cursor": webhook.cursor})
        batch.send()

    database.transact(work)
