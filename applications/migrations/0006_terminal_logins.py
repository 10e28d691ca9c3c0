from typing import Any

from django.db import migrations, models


def add_expiry(_apps: Any, schema_editor: Any) -> None:
    schema_editor.connection.database["hyac_terminal_logins"].create_index(
        "expires_at", name="terminal_logins_expire", expireAfterSeconds=0
    )


class Migration(migrations.Migration):
    dependencies = [("applications", "0005_login_tokens")]

    operations = [
        migrations.CreateModel(
            name="TerminalLogin",
            fields=[
                (
                    "code",
                    models.CharField(
                        db_column="_id", max_length=9, primary_key=True, serialize=False
                    ),
                ),
                ("digest", models.CharField(max_length=64)),
                ("name", models.CharField(max_length=100)),
                ("address", models.CharField(blank=True, max_length=100)),
                ("expires_at", models.DateTimeField()),
                ("user_id", models.CharField(blank=True, max_length=32)),
                ("credentials", models.CharField(blank=True, max_length=64)),
            ],
            options={"db_table": "hyac_terminal_logins"},
        ),
        migrations.RunPython(add_expiry, migrations.RunPython.noop),
    ]
