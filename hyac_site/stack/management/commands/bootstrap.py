import secrets
from pathlib import Path
from typing import Any

import redis
from django.conf import settings
from django.core.management import BaseCommand, CommandError, CommandParser, call_command
from pymongo.errors import PyMongoError

from applications import audit, tokens
from applications.actors import Actor, Origin
from applications.models import Scope, User
from applications.mongo import database
from envvars.values.changes import ChangeSet, Edit
from envvars.writing import lifecycle
from envvars.writing.commit import commit
from hyac_site import preflight
from hyac_site.stack.files import update_variables

OPERATOR = "admin"


class Command(BaseCommand):
    help = "Migrate the database and, if it has no user yet, make the first operator."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "file", type=Path, help="gets the operator's name, password and token (mode 0600)"
        )
        parser.add_argument("--demo", action="store_true", help="also make the application demo")

    def handle(self, *args: str, **options: Any) -> None:
        _check_mongo()
        _check_redis()
        call_command("migrate", verbosity=0)
        file = options["file"]
        try:
            made = database.transact(lambda: _first_use(file, options["demo"]))
        except OSError as error:
            raise CommandError(
                f"cannot write {file}: {error.strerror}. No user was made."
            ) from None
        if made:
            self.stdout.write(
                f"Made the operator {OPERATOR}. The password and token are in {file}."
            )
        else:
            self.stdout.write("The database has users already, so none was made.")


def _first_use(file: Path, demo: bool) -> bool:
    if User.objects.exists():
        return False
    password = secrets.token_urlsafe(18)
    user = User.objects.create_superuser(OPERATOR, password=password)
    audit.record(Actor.system("bootstrap", "command"), "person.create", notable=True, to=OPERATOR)
    actor = Actor.of_user(user, Origin("command"))
    _, token = tokens.create(actor, None, "first operator", Scope.PERSONAL)
    if demo:
        lifecycle.create(actor, "demo", "Demo", description="Change GREETING, and watch it arrive.")
        greeting = {"GREETING": Edit("Hello", secret=False)}
        commit(actor, "demo", ChangeSet(greeting, reason="First use"))
    # Before the commit, so that no crash leaves an operator whose password nobody has.
    login = {"HYAC_ADMIN_USER": OPERATOR, "HYAC_ADMIN_PASSWORD": password}
    update_variables(file, {"HYAC_URL": settings.HYAC_PUBLIC_URL, "HYAC_TOKEN": token, **login})
    return True


def _check_mongo() -> None:
    try:
        preflight.check_mongo(patience_seconds=10)
    except preflight.Unfit as error:
        raise CommandError(error) from None
    except PyMongoError as error:
        cause = str(error).split(", Timeout:")[0]
        raise CommandError(f"cannot use the MongoDB of HYAC_MONGO_URL: {cause}") from None


def _check_redis() -> None:
    try:
        with redis.Redis.from_url(settings.HYAC_REDIS_URL, socket_timeout=10) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        raise CommandError(f"cannot use the Redis of HYAC_REDIS_URL: {error}") from None
