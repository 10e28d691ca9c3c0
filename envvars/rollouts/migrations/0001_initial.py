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
            name="Rollout",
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
                            ("running", "Running"),
                            ("paused", "Paused"),
                            ("promoted", "Promoted"),
                            ("aborted", "Aborted"),
                            ("rolled_back", "Rolled Back"),
                        ],
                        db_index=True,
                        default="running",
                        max_length=16,
                    ),
                ),
                (
                    "steps",
                    django_mongodb_backend.fields.ArrayField(base_field=models.IntegerField()),
                ),
                ("labels", models.JSONField(default=dict)),
                ("hold_seconds", models.IntegerField()),
                ("step", models.IntegerField(default=0)),
                ("ended_at", models.DateTimeField(null=True)),
                ("aimed", models.BooleanField(default=False)),
                ("canaries", models.JSONField(default=list)),
                ("bystanders", models.IntegerField(default=0)),
                ("healthy_since", models.DateTimeField(null=True)),
                ("watched_since", models.DateTimeField(null=True)),
                ("watched_at", models.DateTimeField(null=True)),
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
                "db_table": "hyac_rollouts",
            },
        ),
    ]
