"""Idempotency keys: a repeated request gets the first one's outcome and changes nothing."""

from applications.actors import Actor
from applications.errors import Invalid
from applications.mongo import database
from envvars.models import Receipt
from envvars.values import history, sealed
from envvars.values.changes import ChangeSet
from envvars.values.state import State
from envvars.writing.outcome import Outcome


def replay(actor: Actor, state: State, change_set: ChangeSet, key: str) -> Outcome | None:
    receipt = database.find_one(Receipt, {"_id": _id(actor, state, key)})
    if not receipt:
        return None
    if receipt.fingerprint != state.vault.fingerprint(sealed.plain(change_set)):
        raise Invalid({"Idempotency-Key": "this key was already used for a different change set"})
    return Outcome(
        receipt.revision,
        state.head.epoch,
        history.entry(state.application, receipt.revision).changes if receipt.changed else [],
        needs_review=bool(receipt.proposal),
        proposal=receipt.proposal or None,
    )


def issue(actor: Actor, state: State, change_set: ChangeSet, key: str, outcome: Outcome) -> Receipt:
    return Receipt(
        id=_id(actor, state, key),
        fingerprint=state.vault.fingerprint(sealed.plain(change_set)),
        revision=outcome.revision,
        changed=bool(outcome.changes) and not outcome.proposal,
        proposal=outcome.proposal or "",
    )


def _id(actor: Actor, state: State, key: str) -> str:
    return state.vault.fingerprint([actor.user_id, actor.token_id, key])
