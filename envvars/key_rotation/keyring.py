"""The server's keyring: which of its keys are in use, and moving everything to the first."""

from collections import Counter
from functools import partial
from typing import Any

from applications import access, audit
from applications.actors import Actor
from applications.errors import Conflict
from applications.models import Application
from applications.mongo import database
from envvars.key_rotation import app_keys
from envvars.models import Head
from envvars.signin import second_factors
from envvars.support.progress import Progress
from envvars.values import state as states
from envvars.values.sealed import server_keyring
from runtime_watcher.sealing import key_id_of


def usage() -> Counter[str]:
    """For each key's id, how many things are sealed under it."""
    heads = Counter(key_id for key_ids in _key_ids_by_head().values() for key_id in key_ids)
    return heads + second_factors.usage()


def missing() -> list[str]:
    """The ids of the keys that the database needs and HYAC_KEYRING lacks."""
    return sorted(usage().keys() - server_keyring().keys.keys())


def rewrap(actor: Actor, progress: Progress) -> int:
    """Wrap everything under the first key, and return how many things that changed.

    Each is a transaction of its own, so this can be stopped and run again at any point.
    """
    access.require_superuser(actor)
    if absent := missing():
        raise Conflict(f"HYAC_KEYRING lacks key {', '.join(absent)}. Nothing was changed.")
    current = server_keyring().current.id
    due = [pk for pk, key_ids in _key_ids_by_head().items() if key_ids != {current}]
    progress.begin("Wrapping the keys of applications", len(due))
    for pk in due:
        database.transact(partial(_rewrap_application, pk))
        progress.advance()
    if count := len(due) + second_factors.reseal(server_keyring()):
        audit.record(actor, "keyring.rewrap", notable=True, key_id=current, count=count)
    return count


def _key_ids_by_head() -> dict[Any, set[str]]:
    return {
        head["_id"]: {key_id_of(key) for key in [*head["wrapped_keys"], head["next_key"]] if key}
        for head in database.collection(Head).find({}, ["wrapped_keys", "next_key"])
    }


def _rewrap_application(pk: Any) -> None:
    if not (application := database.find_one(Application, {"_id": pk})):
        return
    state, batch = states.load(application), database.Batch()
    wrap = partial(server_keyring().wrap, owner=application.app_id)
    keys = tuple(map(wrap, state.vault.keyring.keys.values()))
    next_key = wrap(state.vault.next_key) if state.vault.next_key else ""
    app_keys.store(state.with_head(wrapped_keys=keys, next_key=next_key), batch)
    batch.send()
