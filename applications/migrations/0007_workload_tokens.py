from typing import Any

from django.db import migrations, models


def add_expiry(_apps: Any, schema_editor: Any) -> None:
    schema_editor.connection.database["hyac_workload_tokens"].create_index(
        "expires_at", name="workload_tokens_expire", expireAfterSeconds=0
    )


class Migration(migrations.Migration):
    dependencies = [("applications", "0006_terminal_logins")]

    operations = [
        migrations.CreateModel(
            name="WorkloadToken",
            fields=[
                (
                    "digest",
                    models.CharField(
                        db_column="_id", max_length=64, primary_key=True, serialize=False
                    ),
                ),
                (
                    "token",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=models.CASCADE,
                        related_name="+",
                        to="applications.token",
                    ),
                ),
                ("workload", models.CharField(max_length=280)),
                ("series", models.CharField(db_index=True, max_length=64)),
                ("expires_at", models.DateTimeField()),
            ],
            options={
                "db_table": "hyac_workload_tokens",
                "indexes": [
                    models.Index(fields=["token", "workload"], name="workload_tokens_by_name")
                ],
            },
        ),
        migrations.RunPython(add_expiry, migrations.RunPython.noop),
    ]
