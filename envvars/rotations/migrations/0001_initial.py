import django.db.models.deletion
import django.utils.timezone
import django_mongodb_backend.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("applications", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Rotation",
            fields=[
                (
                    "id",
                    django_mongodb_backend.fields.ObjectIdAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=64)),
                (
                    "users",
                    django_mongodb_backend.fields.ArrayField(
                        base_field=models.CharField(max_length=128)
                    ),
                ),
                ("user_key", models.CharField(max_length=255)),
                ("password_key", models.CharField(max_length=255)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("database", models.CharField(max_length=16)),
                (
                    "servers",
                    django_mongodb_backend.fields.ArrayField(
                        base_field=models.CharField(max_length=300)
                    ),
                ),
                ("sealed_url", models.TextField()),
                ("mark", models.CharField(max_length=8)),
                ("sealed_first_password", models.TextField()),
                ("every_seconds", models.IntegerField(null=True)),
                ("next_run_at", models.DateTimeField(null=True)),
                ("steward_id", models.CharField(max_length=32)),
                ("runs_started", models.IntegerField(default=0)),
                ("current_user", models.CharField(blank=True, max_length=128)),
                ("check_at", models.DateTimeField(null=True)),
                ("unsettled", models.BooleanField(default=False)),
                ("note", models.TextField(blank=True)),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("claim", models.CharField(blank=True, max_length=24)),
                ("claimed_until", models.DateTimeField(default=django.utils.timezone.now)),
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
                "db_table": "hyac_rotations",
            },
        ),
        migrations.CreateModel(
            name="RotationRun",
            fields=[
                (
                    "id",
                    django_mongodb_backend.fields.ObjectIdAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.IntegerField()),
                (
                    "step",
                    models.CharField(
                        choices=[
                            ("starting", "Starting"),
                            ("setting", "Setting"),
                            ("publishing", "Publishing"),
                            ("waiting", "Waiting"),
                            ("undoing", "Undoing"),
                            ("done", "Done"),
                            ("cancelled", "Cancelled"),
                        ],
                        default="starting",
                        max_length=16,
                    ),
                ),
                ("started_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("started_by", models.CharField(max_length=400)),
                ("reason", models.TextField(blank=True)),
                ("moved_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("ended_at", models.DateTimeField(db_index=True, null=True)),
                ("forced", models.BooleanField(default=False)),
                ("repair", models.BooleanField(default=False)),
                ("new_user", models.CharField(blank=True, max_length=128)),
                ("old_user", models.CharField(blank=True, max_length=128)),
                ("sealed_password", models.TextField(blank=True)),
                ("author_id", models.CharField(max_length=32)),
                ("proposal", models.CharField(blank=True, max_length=24)),
                ("revision", models.IntegerField(null=True)),
                ("events", models.JSONField(default=list)),
                ("note", models.TextField(blank=True)),
                ("obstacles", models.JSONField(default=list)),
                ("announced", models.BooleanField(default=False)),
                (
                    "rotation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="runs",
                        to="rotations.rotation",
                    ),
                ),
            ],
            options={
                "db_table": "hyac_rotation_runs",
            },
        ),
    ]
