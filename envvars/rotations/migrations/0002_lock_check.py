from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("rotations", "0001_initial")]

    operations = [
        migrations.AddField("rotation", "lock_check_at", models.DateTimeField(null=True)),
        migrations.AddField("rotation", "lock_note", models.TextField(blank=True)),
    ]
