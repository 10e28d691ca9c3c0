"""Attempting due messages, at least once each. A claim lapses if its worker dies."""

import threading
from datetime import timedelta
from typing import Any

from django.utils import timezone
from standardwebhooks import Webhook as Signer

from envvars.models import Message
from envvars.support import sending, sweeping
from envvars.values import history
from envvars.webhooks import bodies

URL_NAME = "HYAC_WEBHOOK_URL"
SECRET_NAME = "HYAC_WEBHOOK_SECRET"
RETRY_SECONDS = (5, 30, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)
CLAIM = timedelta(seconds=3 * sending.TIMEOUT_SECONDS)
_KEPT_ATTEMPTS = 20

# Each webhook that this process is sending to has one thread, so a slow receiver delays neither
# other receivers nor the worker's rollout and schedule sweeps.
_senders = sweeping.Threads(most=16)


def start_senders() -> list[threading.Thread]:
    due = Message.objects.filter(due_at__lte=timezone.now())
    return _senders.start(due.order_by().values_list("webhook_id", flat=True).distinct(), _send)


def _send(webhook_pk: Any) -> None:
    """Send this webhook's due messages, the oldest first, until one fails."""
    messages = Message.objects.filter(webhook_id=webhook_pk).order_by("due_at", "pk")
    while message := messages.filter(due_at__lte=timezone.now()).first():
        claim = messages.filter(pk=message.pk, due_at=message.due_at)
        if not claim.update(due_at=timezone.now() + CLAIM) or not _attempt(message):
            return


def _attempt(message: Message) -> bool:
    try:
        status: int | None = _post(message)
        error = "" if status and 200 <= status < 300 else f"The receiver answered {status}."
    except sending.Undeliverable as failure:
        status, error = None, str(failure)

    now = timezone.now()
    attempt = {"time": now.isoformat(), "status": status, "error": error}
    if not error:
        state, due_at = Message.State.DELIVERED, None
    elif message.failures < len(RETRY_SECONDS):
        state = Message.State.PENDING
        due_at = now + timedelta(seconds=RETRY_SECONDS[message.failures])
    else:
        state, due_at = Message.State.FAILED, None
    Message.objects.filter(pk=message.pk).update(
        state=state,
        due_at=due_at,
        failures=message.failures + bool(error),
        attempts=[*message.attempts, attempt][-_KEPT_ATTEMPTS:],
    )
    return not error


def _post(message: Message) -> int:
    webhook, now = message.webhook, timezone.now()
    vault = history.vault_of(webhook.application)
    body = bodies.body(message.event, webhook.format)
    signer = Signer(vault.open(SECRET_NAME, webhook.sealed_secret))
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "hyac-env",
        "webhook-id": message.message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": signer.sign(message.message_id, now, body),
    }
    return sending.post(vault.open(URL_NAME, webhook.sealed_url), headers, body)
