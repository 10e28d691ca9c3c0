from bson import ObjectId
from django.db import models
from django.utils import timezone

from applications.models.application import Application
from applications.models.user import User


class Role(models.TextChoices):
    VIEWER = "viewer"
    EDITOR = "editor"
    OWNER = "owner"


class Membership(models.Model):
    application = models.ForeignKey(Application, models.CASCADE, related_name="memberships")
    application_id: ObjectId
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=16, choices=Role)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        db_table = "hyac_memberships"
        constraints = [
            models.UniqueConstraint(fields=["application", "user"], name="one_role_each")
        ]
