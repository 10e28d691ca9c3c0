from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("applications", "0004_ended_logins_and_submissions")]

    operations = [
        migrations.AddField(
            model_name="token", name="is_login", field=models.BooleanField(default=False)
        ),
    ]
