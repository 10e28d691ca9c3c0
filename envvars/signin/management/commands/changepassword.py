import getpass
from typing import Any

from django.core.management import CommandError, CommandParser

from applications import people
from applications.models import User
from envvars.support.commands import ServiceCommand


class Command(ServiceCommand):
    """In the place of Django's, which writes back the whole account as it was before the prompt."""

    help = "Set somebody's password, which ends their logins."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username", nargs="?", help="by default, your name on this machine")
        parser.add_argument("--database", choices=["default"])

    def handle(self, *args: str, **options: Any) -> None:
        user = User.objects.filter(username=options["username"] or getpass.getuser()).first()
        if not user:
            raise CommandError("Nobody has this user name.")
        password = getpass.getpass("Password: ")
        if password != getpass.getpass("Password (again): "):
            raise CommandError("The two passwords differ. Nothing was changed.")
        people.reset_password(self.actor, user.pk, password)
        self.stdout.write(f"{user.username} has a new password.")
