from typing import Any

from django.core.management import CommandParser

from envvars.key_rotation import app_keys
from envvars.support.commands import ServiceCommand
from envvars.writing import lifecycle

_STEPS = {"rotate": app_keys.start, "finish": app_keys.finish, "cancel": app_keys.cancel}


class Command(ServiceCommand):
    help = "Show or rotate one application's key, as `hyac key` does through the API."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("step", choices=["status", "reveal", *_STEPS])
        parser.add_argument("--app-id", required=True)
        parser.add_argument("--reason", default="", help="for the audit log")

    def handle(self, *args: str, **options: Any) -> None:
        step, app_id, reason = options["step"], options["app_id"], options["reason"]
        if step == "reveal":
            self.stdout.write(lifecycle.app_key(self.actor, app_id, reason))
            return
        if step in _STEPS:
            _STEPS[step](self.actor, app_id, reason)
        status = app_keys.status(self.actor, app_id)
        self.stdout.write(f"{status.key_id}  current")
        if status.next_key_id:
            self.stdout.write(f"{status.next_key_id}  next")
        for key_id in status.retired_key_ids:
            self.stdout.write(f"{key_id}  retired")
