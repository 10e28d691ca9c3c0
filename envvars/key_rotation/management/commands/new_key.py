from typing import Any

from django.core.management import BaseCommand

from runtime_watcher.sealing import Key


class Command(BaseCommand):
    help = "Print a new key for HYAC_KEYRING. It is stored nowhere."
    requires_system_checks = []

    def handle(self, *args: str, **options: Any) -> None:
        self.stdout.write(Key.generate().export())
