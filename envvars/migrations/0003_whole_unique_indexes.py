from django.db import migrations

from applications.mongo.indexes import make_unique_indexes_whole


class Migration(migrations.Migration):
    dependencies = [("envvars", "0002_expire_receipts")]
    operations = [make_unique_indexes_whole("hyac_revisions", "hyac_variables")]
