from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("reviews", "0001_initial")]

    operations = [
        migrations.AddField("proposal", "closed_by", models.CharField(max_length=400, null=True)),
        migrations.AddField("proposal", "overridden", models.BooleanField(null=True)),
    ]
