from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("applications", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="application",
            name="first_reported_at",
            field=models.DateTimeField(blank=True, editable=False, null=True),
        ),
    ]
