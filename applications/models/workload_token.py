from bson import ObjectId
from django.db import models

from applications.models.token import Token


class WorkloadToken(models.Model):
    """What a workload gets for its identity token. MongoDB deletes it once it has expired."""

    # After a restore, a workload gets another by itself.
    backed_up = False

    # Of its whole text, by SHA-256.
    digest = models.CharField(primary_key=True, db_column="_id", max_length=64)
    # The trust's own token, as which it acts and with which it ends.
    token = models.ForeignKey(Token, models.CASCADE, related_name="+", db_index=False)
    token_id: ObjectId
    # The identity token's subject and, if it names one, its pod.
    workload = models.CharField(max_length=280)
    # The same for each token that one process gets. Its stream lasts while any of them does.
    series = models.CharField(max_length=64, db_index=True)
    expires_at = models.DateTimeField()

    class Meta:
        db_table = "hyac_workload_tokens"
        indexes = [models.Index(fields=["token", "workload"], name="workload_tokens_by_name")]
