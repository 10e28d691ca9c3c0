from django.db import migrations

from applications.mongo.indexes import make_unique_indexes_whole


class Migration(migrations.Migration):
    dependencies = [("applications", "0002_first_reported_at")]
    operations = [
        make_unique_indexes_whole(
            "hyac_users",
            "hyac_users_groups",
            "hyac_users_user_permissions",
            "hyac_applications",
            "hyac_tokens",
            "hyac_memberships",
        )
    ]
