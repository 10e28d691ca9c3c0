from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    dependencies = [("applications", "0007_workload_tokens")]

    operations = [
        migrations.CreateModel(
            name="Trust",
            fields=[
                (
                    "token",
                    models.OneToOneField(
                        db_column="_id",
                        on_delete=models.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="applications.token",
                    ),
                ),
                (
                    "application",
                    models.ForeignKey(
                        on_delete=models.CASCADE, related_name="+", to="applications.application"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("issuer", models.CharField(max_length=500)),
                ("audience", models.CharField(max_length=500)),
                ("subject", models.CharField(max_length=500)),
                ("keys", models.JSONField()),
                ("keys_fetched_at", models.DateTimeField(null=True)),
                ("keys_tried_at", models.DateTimeField(null=True)),
                ("keys_error", models.TextField(blank=True)),
            ],
            options={"db_table": "hyac_trusts"},
        ),
    ]
