from bson import ObjectId
from django.apps import apps
from django.db import models
from django.utils import timezone
from django_mongodb_backend.fields import ArrayField

from applications.models import Application


class WaitingChange(models.Model):
    """A change set that is not committed yet: a proposal, a rollout or a schedule."""

    application = models.ForeignKey(Application, models.CASCADE, related_name="+")
    application_id: ObjectId
    created_at = models.DateTimeField(default=timezone.now)
    # Sealed; see envvars.values.sealed.
    change_set = models.TextField()
    # What it would have done when it was made, in the form of Revision.changes.
    preview = models.JSONField()
    keys = ArrayField(models.CharField(max_length=255))
    reason = models.TextField(blank=True)
    author = models.CharField(max_length=400)
    # To check the author's rights again when it is committed.
    user_id = models.CharField(max_length=32)
    token_id = models.CharField(max_length=24, blank=True)
    # The revision that it became.
    revision = models.IntegerField(null=True)
    # Why it is as it is, in words for the operator.
    note = models.TextField(blank=True)

    class Meta:
        abstract = True

    @staticmethod
    def kinds() -> list[type["WaitingChange"]]:
        """Whatever must handle every kind goes through this, so that none can be forgotten."""
        return [model for model in apps.get_models() if issubclass(model, WaitingChange)]
