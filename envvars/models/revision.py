from bson import ObjectId
from django.db import models
from django.utils import timezone
from django_mongodb_backend.fields import ArrayField

from applications.models import Application
from applications.models.append_only import AppendOnly


class Revision(AppendOnly):
    """One committed change set. It holds only the keys that changed."""

    application = models.ForeignKey(
        Application, models.CASCADE, related_name="revisions", db_index=False
    )
    application_id: ObjectId
    number = models.IntegerField()
    epoch = models.CharField(max_length=24)
    time = models.DateTimeField(default=timezone.now, db_index=True)
    # What made it: change, import, rollback, revert, promotion, group, rollout, schedule.
    kind = models.CharField(max_length=16)
    # The revision that a rollback returned to, or that a revert undid. Null from release 0.1.
    target = models.IntegerField(null=True)
    actor = models.CharField(max_length=400)
    user_id = models.CharField(max_length=32, blank=True)
    origin = models.CharField(max_length=16)
    reason = models.TextField(blank=True)
    # [{key, own, before, after}], with values sealed; see envvars.values.sealed.
    changes = models.JSONField()
    keys = ArrayField(models.CharField(max_length=255))
    # The keys that became secret here. Their earlier plain values are masked from then on.
    made_secret = ArrayField(models.CharField(max_length=255), default=list)

    class Meta:
        db_table = "hyac_revisions"
        constraints = [
            models.UniqueConstraint(fields=["application", "number"], name="one_per_number")
        ]
        indexes = [
            models.Index(fields=["application", "made_secret"], name="revisions_made_secret")
        ]
