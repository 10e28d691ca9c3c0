from typing import Any

import django.utils.timezone
from django.db import migrations, models


def add_indexes(_apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.database
    database["hyac_submissions"].create_index(
        "created_at", name="submissions_expire", expireAfterSeconds=86400
    )
    database["hyac_audit"].create_index(
        [("detail.to", 1), ("time", -1)],
        name="audit_by_subject",
        partialFilterExpression={"detail.to": {"$exists": True}},
    )


class Migration(migrations.Migration):
    dependencies = [("applications", "0003_whole_unique_indexes")]

    operations = [
        migrations.AddField(
            model_name="user",
            name="logins_ended_at",
            field=models.DateTimeField(blank=True, editable=False, null=True),
        ),
        migrations.CreateModel(
            name="Submission",
            fields=[
                (
                    "id",
                    models.CharField(
                        db_column="_id", max_length=64, primary_key=True, serialize=False
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
            options={"db_table": "hyac_submissions"},
        ),
        migrations.RunPython(add_indexes, migrations.RunPython.noop),
    ]
