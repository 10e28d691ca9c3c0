from typing import Any

from django.db import migrations


def expire_after_30_days(_apps: Any, schema_editor: Any) -> None:
    messages = schema_editor.connection.database["hyac_webhook_messages"]
    messages.create_index("created_at", name="messages_expire", expireAfterSeconds=30 * 86400)


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0001_initial")]
    operations = [migrations.RunPython(expire_after_30_days, migrations.RunPython.noop)]
