"""The watcher, with the project's own MongoDB and keyring as the direct source's defaults."""

from __future__ import annotations

import argparse
import sys
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand

from runtime_watcher import cli
from runtime_watcher.supervisor.linux import startup_environment


class Command(BaseCommand):
    help = "Run a command with an application's variables, and keep them current."
    requires_system_checks = []

    def run_from_argv(self, argv: list[str]) -> None:
        # Django's parser would take the options and the `--` that are the watcher's.
        self.handle(arguments=argv[2:])

    def print_help(self, prog_name: str, subcommand: str) -> None:
        self.handle(arguments=["--help"])

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("arguments", nargs=argparse.REMAINDER)

    def handle(self, *args: Any, **options: Any) -> None:
        code = cli.main(
            options["arguments"],
            defaults={
                "HYAC_MONGO_URL": settings.HYAC_MONGO_URL,
                "HYAC_KEYRING": settings.HYAC_KEYRING,
            },
            # Django has set TZ and DJANGO_SETTINGS_MODULE since, and the command must get neither.
            container=startup_environment(),
            prog="manage.py watch_env",
        )
        sys.exit(code)
