"""Letting somebody in again who is locked out, or has lost their second factor."""

import uuid
from dataclasses import dataclass

from allauth.mfa.models import Authenticator

from applications import audit, people, tokens
from applications.actors import Actor
from applications.errors import Conflict
from applications.models import User
from applications.mongo import database
from envvars.signin import devices, lockout


@dataclass(frozen=True)
class Obstacles:
    has_password: bool
    # The id of their authenticator app.
    second_factor: str | None
    locked_addresses: list[str]
    locked_by_codes: bool


def obstacles(user: User) -> Obstacles:
    return Obstacles(
        user.has_usable_password(),
        devices.device_of(user) or None,
        lockout.locked_addresses(user),
        lockout.is_locked_by_codes(user),
    )


def unlock(actor: Actor, user_id: uuid.UUID) -> None:
    def work() -> None:
        user = people.get(actor, user_id)
        lockout.lift(user)
        audit.record(actor, "login.unlock", to=user.username)

    database.transact(work)


def remove_second_factor(actor: Actor, user_id: uuid.UUID, device: str | None = None) -> None:
    """This ends their logins. With `device`, only if that is still their authenticator app."""

    def work() -> None:
        user = people.get(actor, user_id)
        if user.pk.hex == actor.user_id:
            # That page asks for the password again, which a stolen login lacks.
            raise Conflict("Remove your own under Second factor, in the menu under your name.")
        if device is not None and device != devices.device_of(user):
            raise Conflict(f"The second factor of {user} has changed since. Nothing was removed.")
        if Authenticator.objects.filter(user=user).delete()[0]:
            tokens.end_logins(actor, user)
            audit.record(actor, "second_factor.remove", notable=True, to=user.username)

    database.transact(work)
