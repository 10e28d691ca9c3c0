from typing import Any

from django.db import migrations


def expire_after_a_day(_apps: Any, schema_editor: Any) -> None:
    receipts = schema_editor.connection.database["hyac_receipts"]
    receipts.create_index("created_at", name="receipts_expire", expireAfterSeconds=86400)


class Migration(migrations.Migration):
    dependencies = [("envvars", "0001_initial")]
    operations = [migrations.RunPython(expire_after_a_day, migrations.RunPython.noop)]
