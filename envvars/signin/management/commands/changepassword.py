import getpass
from typing import Any

from django.contrib.auth.management.commands import changepassword

from applications import audit
from envvars.support.commands import command_actor


class Command(changepassword.Command):
    """Django's, with an audit entry."""

    def handle(self, *args: Any, **options: Any) -> Any:
        said = super().handle(*args, **options)
        username = options["username"] or getpass.getuser()
        audit.record(command_actor(), "password.reset", notable=True, to=username)
        return said
