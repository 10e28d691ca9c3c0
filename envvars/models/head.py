import secrets

from django.db import models
from django_mongodb_backend.fields import ArrayField, ObjectIdField

from applications.errors import Restoring
from applications.models import Application

# The stamp of a head whose rows a restore is replacing.
RESTORING = "restoring"


def random_id() -> str:
    return secrets.token_hex(12)


class Head(models.Model):
    """Where an application's history stands. Every commit writes it, so two cannot interleave."""

    application = models.OneToOneField(
        Application, models.CASCADE, primary_key=True, db_column="_id", related_name="head"
    )
    epoch = models.CharField(max_length=24, default=random_id)
    revision = models.IntegerField(default=0)
    # New whenever anything in the application's State changes; servers cache the State by it.
    stamp = models.CharField(max_length=24, default=random_id)
    # The application's keys, wrapped by the keyring. The first seals; the rest open older rows.
    wrapped_keys = ArrayField(models.TextField())
    # During a rotation: the key that will take over, wrapped likewise.
    next_key = models.TextField(blank=True)
    # The attached groups. Of two that have a key, the later wins.
    groups = ArrayField(ObjectIdField(), default=list, db_index=True)
    # During a rollout: {rollout, selector, changes}, with the change set sealed.
    trial = models.JSONField(null=True)

    class Meta:
        db_table = "hyac_heads"

    def check_readable(self) -> None:
        if self.stamp == RESTORING:
            raise Restoring
