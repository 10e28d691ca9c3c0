from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from envvars.backup import dump
from envvars.key_rotation import keyring
from envvars.support.commands import ServiceCommand
from envvars.support.progress import Progress
from envvars.values.sealed import server_keyring


class Command(ServiceCommand):
    help = "Write the whole database, as of one moment, to one encrypted file."
    after_failure = "No backup was made."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="replaced only once the backup is complete")

    def handle(self, *args: str, **options: Any) -> None:
        progress = Progress(lambda line: self.stderr.write(line, str))
        # Taken first: a rewrap that ends meanwhile would hide a key that the file needs.
        needed = dict.fromkeys([server_keyring().current.id, *keyring.usage()])
        count = dump.backup(self.actor, options["file"], progress)
        self.stdout.write(
            f"Wrote {count:,} rows to {options['file']}. It opens only with key "
            f"{' and '.join(needed)} of HYAC_KEYRING: keep a copy elsewhere."
        )
