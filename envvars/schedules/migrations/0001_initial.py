import django.db.models.deletion
import django.utils.timezone
import django_mongodb_backend.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("applications", "0002_first_reported_at"),
    ]

    operations = [
        migrations.CreateModel(
            name="Schedule",
            fields=[
                (
                    "id",
                    django_mongodb_backend.fields.ObjectIdAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("change_set", models.TextField()),
                ("preview", models.JSONField()),
                (
                    "keys",
                    django_mongodb_backend.fields.ArrayField(
                        base_field=models.CharField(max_length=255)
                    ),
                ),
                ("reason", models.TextField(blank=True)),
                ("author", models.CharField(max_length=400)),
                ("user_id", models.CharField(max_length=32)),
                ("token_id", models.CharField(blank=True, max_length=24)),
                ("revision", models.IntegerField(null=True)),
                ("note", models.TextField(blank=True)),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("holding", "Holding"),
                            ("done", "Done"),
                            ("cancelled", "Cancelled"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="pending",
                        max_length=16,
                    ),
                ),
                ("at", models.DateTimeField()),
                ("until", models.DateTimeField(null=True)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("undo", models.TextField(blank=True)),
                (
                    "approved",
                    django_mongodb_backend.fields.ArrayField(
                        base_field=django_mongodb_backend.fields.ObjectIdField(), default=list
                    ),
                ),
                ("request_key", models.CharField(blank=True, max_length=64)),
                (
                    "application",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="applications.application",
                    ),
                ),
            ],
            options={
                "db_table": "hyac_schedules",
            },
        ),
    ]
