"""The one way in which variables change."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from applications import access, database
from applications.access import Permission
from applications.actors import Actor
from envvars import state as states
from envvars.changes import ChangeSet
from envvars.masking import mask, mask_pending
from envvars.writing import conflicts, receipts
from envvars.writing.apply import apply
from envvars.writing.effects import Effect, effects
from envvars.writing.outcome import Affected, Outcome

_TURNS = [threading.Lock() for _ in range(64)]
_TURN_SECONDS = 2


def commit(
    actor: Actor,
    app_id: str,
    change_set: ChangeSet,
    *,
    dry_run: bool = False,
    idempotency_key: str = "",
    override: bool = False,
) -> Outcome:
    """Check, seal, record and publish a change set in one transaction, or raise a Refusal.

    Where review is required it becomes a proposal instead, unless an owner overrides that.
    Inside a caller's `transact`, it is part of that transaction.
    """

    def work() -> Outcome:
        state = states.load(access.authorize(actor, app_id, Permission.WRITE))
        keyed = bool(idempotency_key) and not dry_run
        if keyed and (earlier := receipts.replay(actor, state, change_set, idempotency_key)):
            return earlier
        conflicts.check(state, change_set)
        planned = effects(actor, state, change_set)
        if dry_run:
            return replace(describe(actor, planned, applied=False), dry_run=True)

        batch = database.Batch()
        apply(actor, change_set, planned, batch)
        outcome = describe(actor, planned, applied=True)
        if keyed:
            batch.insert(receipts.issue(actor, state, change_set, idempotency_key, outcome))
        batch.send()
        return outcome

    with _turn(app_id):
        return database.transact(work)


def describe(actor: Actor, planned: Sequence[Effect], *, applied: bool) -> Outcome:
    first, *members = planned
    reached = [member for member in members if member.makes_revision]
    visible = access.permitted_pks(actor) if reached else None
    seen = [member for member in reached if visible is None or member.state.head.pk in visible]
    return Outcome(
        first.state.head.revision,
        first.state.head.epoch,
        [mask(change) if applied else mask_pending(change) for change in first.plan.changes],
        first.plan.warnings,
        affected=[
            Affected(
                member.state.application.app_id,
                member.state.head.revision,
                [change.key for change in member.plan.changes],
                member.state.application.protected,
            )
            for member in seen
        ],
        affected_unseen=len(reached) - len(seen),
    )


@contextmanager
def _turn(app_id: str) -> Iterator[None]:
    """Queue this process's writers, which is cheaper than their conflicts. Nothing relies on it."""
    lock = _TURNS[hash(app_id) % len(_TURNS)]
    held = not database.session() and lock.acquire(timeout=_TURN_SECONDS)
    try:
        yield
    finally:
        if held:
            lock.release()
