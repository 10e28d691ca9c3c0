"""The secrets of authenticator apps and recovery codes, which the keyring seals."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from allauth.mfa.models import Authenticator

from applications.models import User
from applications.mongo import database
from envvars.values.sealed import server_keyring
from runtime_watcher.sealing import Keyring, key_id_of

_OWNER, _NAME = "sign-in", "HYAC_SECOND_FACTOR"
# Where allauth keeps an app's secret, and the seed of the recovery codes.
_FIELDS = ("secret", "seed")


def seal(text: str) -> str:
    return server_keyring().seal(text, _OWNER, _NAME)


def unseal(sealed: str) -> str:
    return server_keyring().open(sealed, _OWNER, _NAME)


def take_turn(user: User) -> None:
    """Make the current transaction conflict with any other that does this for the same person."""
    database.collection(Authenticator).update_many(
        {"user_id": user.pk.hex}, {"$inc": {"data.tries": 1}}, session=database.session()
    )


def usage() -> Counter[str]:
    return Counter(key_id_of(sealed) for _, _, sealed in _stored())


def reseal(keyring: Keyring) -> int:
    """Move all that `keyring` opens to the server's first key, and return how many moved."""
    count = 0
    for pk, field, sealed in _stored():
        if key_id_of(sealed) != server_keyring().current.id:
            new = {"$set": {field: seal(keyring.open(sealed, _OWNER, _NAME))}}
            done = database.collection(Authenticator).update_one({"_id": pk, field: sealed}, new)
            count += done.modified_count
    return count


def _stored() -> Iterator[tuple[Any, str, str]]:
    for row in database.collection(Authenticator).find():
        for name in row["data"].keys() & _FIELDS:
            yield row["_id"], f"data.{name}", row["data"][name]
