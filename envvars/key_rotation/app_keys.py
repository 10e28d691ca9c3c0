"""Rotating one application's key. Between `start` and `finish`, the old and the new both work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from applications import access, audit
from applications.access import Permission
from applications.actors import Actor
from applications.errors import Conflict
from applications.mongo import database
from envvars.models import Variable
from envvars.values import state as states
from envvars.values.sealed import Vault, server_keyring
from envvars.values.state import State
from envvars.writing import publish
from runtime_watcher.sealing import Key, key_id_of

START, FINISH, CANCEL = "key.start_rotation", "key.finish_rotation", "key.cancel_rotation"


@dataclass(frozen=True)
class Status:
    """Ids, which are safe to show."""

    key_id: str
    next_key_id: str | None
    # Newest first. They open only history.
    retired_key_ids: list[str]


def status(actor: Actor, app_id: str) -> Status:
    return _status(states.load(access.authorize(actor, app_id, Permission.MANAGE)).vault)


def start(actor: Actor, app_id: str, reason: str = "") -> Status:
    """Make the next key. If there is one already, that rotation goes on."""

    def step(state: State, batch: database.Batch) -> State:
        if state.vault.next_key:
            return state
        key = Key.generate()
        state = state.with_head(next_key=server_keyring().wrap(key, app_id))
        audit.record(actor, START, state.application, reason=reason, batch=batch, key_id=key.id)
        return store(state, batch)

    return _change(actor, app_id, step)


def finish(actor: Actor, app_id: str, reason: str = "") -> Status:
    """Seal all that is current under the next key. The old one stays only to open history."""

    def step(state: State, batch: database.Batch) -> State:
        head, retired = state.head, state.vault.keyring.current.id
        detail = {"key_id": _next_key(state).id, "retired": retired}
        state = state.with_head(wrapped_keys=(head.next_key, *head.wrapped_keys), next_key="")
        # The cached entries of the published document are sealed under the old key.
        state = store(replace(state, published={}), batch)
        reseal_variables([state], batch)
        audit.record(actor, FINISH, state.application, reason=reason, batch=batch, **detail)  # type: ignore[arg-type]
        return state

    return _change(actor, app_id, step)


def cancel(actor: Actor, app_id: str, reason: str = "") -> Status:
    def step(state: State, batch: database.Batch) -> State:
        key_id = _next_key(state).id
        state = state.with_head(next_key="")
        audit.record(actor, CANCEL, state.application, reason=reason, batch=batch, key_id=key_id)
        return store(state, batch)

    return _change(actor, app_id, step)


def store(state: State, batch: database.Batch) -> State:
    """Publish a state whose head has other keys than its cached vault."""
    state = replace(state, vault=Vault(state.application.app_id, state.head))
    publish.store(state, batch)
    return state


def reseal_variables(loaded: Sequence[State], batch: database.Batch) -> None:
    """Seal under each application's current key those of its variables that are not."""
    by_pk = {state.head.pk: state for state in loaded}
    query = {"application_id": {"$in": [*by_pk]}}
    for row in database.collection(Variable).find(query, session=database.session()):
        state, key = by_pk[row["application_id"]], row["key"]
        if key_id_of(row["definition"]["value"]) != state.vault.keyring.current.id:
            sealed = state.vault.seal(key, state.contents.own[key].value)
            batch.update(Variable, {"_id": row["_id"]}, {"definition.value": sealed})


def _change(actor: Actor, app_id: str, step: Callable[[State, database.Batch], State]) -> Status:
    def work() -> Status:
        batch = database.Batch()
        state = step(states.load(access.authorize(actor, app_id, Permission.MANAGE)), batch)
        batch.send()
        return _status(state.vault)

    return database.transact(work)


def _next_key(state: State) -> Key:
    if not state.vault.next_key:
        raise Conflict(f"{state.application} has no key rotation under way.")
    return state.vault.next_key


def _status(vault: Vault) -> Status:
    current, *retired = vault.keyring.keys
    return Status(current, vault.next_key.id if vault.next_key else None, retired)
