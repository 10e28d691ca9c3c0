from typing import Any

from django.core.management import CommandError, CommandParser

from envvars.key_rotation import keyring
from envvars.support.commands import ServiceCommand
from envvars.support.progress import Progress
from envvars.values.sealed import server_keyring


class Command(ServiceCommand):
    help = "Show which keys of HYAC_KEYRING are in use, or move everything to the first."
    after_failure = "Nothing is lost; run this command again."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "step",
            choices=["status", "rewrap"],
            nargs="?",
            default="status",
            help="rewrap only once every server and direct watcher has the first key",
        )

    def handle(self, *args: str, **options: Any) -> None:
        if options["step"] == "rewrap":
            progress = Progress(lambda line: self.stderr.write(line, str))
            count = keyring.rewrap(self.actor, progress)
            self.stdout.write(f"Moved {count} item(s) to key {server_keyring().current.id}.")
        usage = keyring.usage()
        for key_id in server_keyring().keys:
            self.stdout.write(f"{key_id}  {_verdict(key_id, usage[key_id])}")
        if missing := keyring.missing():
            raise CommandError(f"The database needs key {', '.join(missing)}, which is not here.")


def _verdict(key_id: str, items: int) -> str:
    if key_id == server_keyring().current.id:
        return f"first: seals all that is new, and {items} item(s) now"
    if items:
        return f"still seals {items} item(s): keep it until `keyring rewrap` has moved them"
    return "seals nothing: only backups from before the rewrap need it"
