from typing import Any

from django.core.management import CommandError, CommandParser

from applications.models import User
from applications.mongo import database
from envvars.signin import recovery
from envvars.support.commands import ServiceCommand


class Command(ServiceCommand):
    help = "Let somebody who is locked out log in again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")
        parser.add_argument(
            "--remove-second-factor",
            action="store_true",
            help="for somebody who has lost both the device and the recovery codes",
        )

    def handle(self, *args: str, **options: Any) -> None:
        user = User.objects.filter(username=options["username"]).first()
        if not user:
            raise CommandError("Nobody has this user name.")
        database.transact(lambda: self._unlock(user, options["remove_second_factor"]))
        alone = ", with no second factor" if options["remove_second_factor"] else ""
        self.stdout.write(f"{user.username} can log in again{alone}.")

    def _unlock(self, user: User, remove_second_factor: bool) -> None:
        recovery.unlock(self.actor, user.pk)
        if remove_second_factor:
            recovery.remove_second_factor(self.actor, user.pk)
