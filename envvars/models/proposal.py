from django.db import models
from django_mongodb_backend.fields import ArrayField, ObjectIdField

from envvars.models.waiting import WaitingChange


class Proposal(WaitingChange):
    class State(models.TextChoices):
        OPEN = "open"
        APPROVED = "approved"
        REJECTED = "rejected"
        WITHDRAWN = "withdrawn"

    class Intent(models.TextChoices):
        """A plain change, or the name of another kind of WaitingChange."""

        CHANGE = "change"
        ROLLOUT = "rollout"
        SCHEDULE = "schedule"

    state = models.CharField(max_length=16, choices=State, default=State.OPEN, db_index=True)
    # What approval starts: an Intent as "kind", and its options.
    # Approval adds "started", the id of that rollout or schedule.
    intent = models.JSONField()
    # The protected applications that it reaches, each of which must approve. A group's has many.
    gates = ArrayField(ObjectIdField(), db_index=True)
    # A keyed digest of what it does to each of them, so that nothing else can be applied.
    fingerprint = models.CharField(max_length=64)
    approved_gates = ArrayField(ObjectIdField(), default=list)
    approvers = ArrayField(models.CharField(max_length=150), default=list)
    # The ids of the people who have looked at its values.
    revealed_to = ArrayField(models.CharField(max_length=32), default=list)
    closed_at = models.DateTimeField(null=True)
    # Who decided, and whether as an owner with no review. Null while open, and from release 0.1.
    closed_by = models.CharField(max_length=400, null=True)
    overridden = models.BooleanField(null=True)

    class Meta:
        app_label = "reviews"
        db_table = "hyac_proposals"
