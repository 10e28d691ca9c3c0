from django.db import models
from django_mongodb_backend.fields import ArrayField, ObjectIdField

from envvars.models.waiting import WaitingChange


class Schedule(WaitingChange):
    class State(models.TextChoices):
        PENDING = "pending"
        # Applied, and waiting to put the old values back.
        HOLDING = "holding"
        DONE = "done"
        CANCELLED = "cancelled"
        # It was set for a while, and somebody chose that it stays.
        KEPT = "kept"
        FAILED = "failed"

    state = models.CharField(max_length=16, choices=State, default=State.PENDING, db_index=True)
    at = models.DateTimeField()
    until = models.DateTimeField(null=True)
    # When the sweep next has work here; None once it has ended.
    due_at = models.DateTimeField(null=True, db_index=True)
    # The sealed change set that puts the old values back: while holding, or if that has failed.
    undo = models.TextField(blank=True)
    # The protected applications that have approved it, and so its undoing too.
    approved = ArrayField(ObjectIdField(), default=list)
    # Keyed digests of the request's Idempotency-Key and then of its body.
    request_key = models.CharField(max_length=64, blank=True)

    class Meta:
        app_label = "schedules"
        db_table = "hyac_schedules"
        indexes = [models.Index(fields=["application", "state"], name="schedules_by_state")]

    def finish(self, state: State, note: str) -> None:
        self.state, self.note, self.due_at = state, note, None
        if state != self.State.FAILED:
            self.undo = ""
        self.save()
