from django.db import migrations

from applications.mongo.indexes import make_unique_indexes_whole


class Migration(migrations.Migration):
    dependencies = [("socialaccount", "0001_initial")]
    operations = [make_unique_indexes_whole("socialaccount_socialaccount")]
