"""The base of manage.py commands that call services."""

import getpass
import signal
from typing import Any

from django.core.management import BaseCommand, CommandError
from django.db import DatabaseError
from pymongo.errors import ConnectionFailure, OperationFailure, PyMongoError

from applications.actors import Actor
from applications.errors import Refusal
from applications.mongo import errors as mongo_errors
from runtime_watcher.sealing import SealError


def command_actor() -> Actor:
    try:
        return Actor.system(f"manage.py, run by {getpass.getuser()}", "command")
    except (KeyError, OSError):  # A container's user may have no name.
        return Actor.system("manage.py", "command")


class ServiceCommand(BaseCommand):
    """Turns what can go wrong into one line."""

    requires_system_checks = []
    # Added to an interruption or a failure of MongoDB, which may have come halfway.
    after_failure = ""

    @property
    def actor(self) -> Actor:
        return command_actor()

    def run_from_argv(self, argv: list[str]) -> None:
        # So that it tidies up when its container is stopped, as it does for Ctrl-C.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        super().run_from_argv(argv)

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except KeyboardInterrupt:
            raise CommandError(
                f"Interrupted. {self.after_failure}".strip(), returncode=130
            ) from None
        except (Refusal, SealError) as error:
            raise CommandError(str(error)) from None
        except (PyMongoError, DatabaseError) as error:
            cause = mongo_errors.driver_error(error) or error
            # Without the driver's appendix, which lists the whole topology or the whole command.
            text = str(cause).split(", Timeout:")[0].split(", full error:")[0]
            if isinstance(cause, OperationFailure):
                text = text.split(" to execute command")[0]
            how = "did not answer" if isinstance(cause, ConnectionFailure) else "failed"
            raise CommandError(f"MongoDB {how}: {text}. {self.after_failure}".strip()) from None
