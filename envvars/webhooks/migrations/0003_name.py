from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("webhooks", "0002_expire_messages")]

    operations = [
        migrations.AddField("webhook", "name", models.CharField(max_length=100, null=True))
    ]
