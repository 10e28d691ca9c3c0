from django.db import models

from applications.models import Application


class Variable(models.Model):
    """One of an application's own variables. Only `commit()` writes it."""

    application = models.ForeignKey(
        Application, models.CASCADE, related_name="variables", db_index=False
    )
    key = models.CharField(max_length=255, db_index=True)
    # A Definition with its value sealed; see envvars.values.sealed.
    definition = models.JSONField()
    # The last revision that changed it.
    revision = models.IntegerField()
    updated_at = models.DateTimeField()
    updated_by = models.CharField(max_length=400)

    class Meta:
        db_table = "hyac_variables"
        constraints = [models.UniqueConstraint(fields=["application", "key"], name="one_per_key")]
