from typing import Any

from django.contrib.auth.management.commands import createsuperuser

from applications import audit
from applications.models import User
from envvars.support.commands import command_actor


class Command(createsuperuser.Command):
    """Django's, with an audit entry."""

    def handle(self, *args: Any, **options: Any) -> None:
        super().handle(*args, **options)
        made = User.objects.filter(is_superuser=True).latest("date_joined")
        audit.record(command_actor(), "person.create", notable=True, to=made.username)
