from django.db import models
from django.utils import timezone

from applications.models import Application

MAX_NAME_LENGTH = 100


class Webhook(models.Model):
    class Format(models.TextChoices):
        JSON = "json", "JSON"
        SLACK = "slack", "Slack"

    application = models.ForeignKey(Application, models.CASCADE, related_name="webhooks")
    # Tells apart two of one host, such as Slack's.
    name = models.CharField(max_length=MAX_NAME_LENGTH, null=True)
    format = models.CharField(max_length=16, choices=Format)
    # The URL is sealed like the secret, because for Slack it is the credential.
    host = models.CharField(max_length=300)
    sealed_url = models.TextField()
    sealed_secret = models.TextField()
    # The last revision that has been queued. A restore brings it back with its revisions.
    cursor = models.IntegerField()
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        app_label = "webhooks"
        db_table = "hyac_webhooks"

    @property
    def label(self) -> str:
        """With no name, the end of its id tells it from others."""
        return f"{self.host} ({self.name or str(self.pk)[-6:]})"


class Message(models.Model):
    """One event for one webhook, and the log of its delivery. MongoDB deletes it after 30 days."""

    class State(models.TextChoices):
        PENDING = "pending"
        DELIVERED = "delivered"
        FAILED = "failed"

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="messages")
    # The `webhook-id` header: the same at every attempt, so that a receiver can drop repeats.
    message_id = models.CharField(max_length=100)
    # {type, timestamp, data}
    event = models.JSONField()
    state = models.CharField(max_length=16, choices=State, default=State.PENDING, db_index=True)
    created_at = models.DateTimeField(default=timezone.now)
    # The next attempt; during one, the time at which its worker is taken as dead.
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    # Failures since it was queued or redelivered, which choose the next wait.
    failures = models.IntegerField(default=0)
    # The latest: [{time, status, error}]
    attempts = models.JSONField(default=list)

    class Meta:
        app_label = "webhooks"
        db_table = "hyac_webhook_messages"
