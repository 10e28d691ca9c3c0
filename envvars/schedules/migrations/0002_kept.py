from django.db import migrations, models

STATES = ["pending", "holding", "done", "cancelled", "kept", "failed"]


class Migration(migrations.Migration):
    dependencies = [("schedules", "0001_initial")]

    operations = [
        migrations.AlterField(
            "schedule",
            "state",
            models.CharField(
                choices=[(state, state.title()) for state in STATES],
                db_index=True,
                default="pending",
                max_length=16,
            ),
        ),
        migrations.AddIndex(
            "schedule", models.Index(fields=["application", "state"], name="schedules_by_state")
        ),
    ]
