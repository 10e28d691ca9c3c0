from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("envvars", "0003_whole_unique_indexes")]

    operations = [migrations.AddField("revision", "target", models.IntegerField(null=True))]
