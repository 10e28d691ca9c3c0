import uuid

from django.contrib.auth.models import AbstractUser
from django.db import models


class User(AbstractUser):
    """A person. A superuser manages people, and is an owner of every application."""

    # allauth's TOTP login cannot serialise an ObjectId.
    id = models.UUIDField(primary_key=True, db_column="_id", default=uuid.uuid4, editable=False)
    is_staff = models.BooleanField("may use the panel", default=True)
    # A right of its own, because a refused id tells that an application has it.
    can_create_applications = models.BooleanField(default=False)

    class Meta:
        db_table = "hyac_users"
