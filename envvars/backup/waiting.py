"""A restore does not set off again a schedule, rollout or proposal that has ended since."""

from django.db.models import Model
from django.utils import timezone

from applications.mongo.database import Document
from envvars.backup.since_backup import SinceBackup
from envvars.models import Head, Proposal, Rollout, Schedule
from envvars.models.waiting import WaitingChange

_NOTE = "It had ended by the time that the backup was restored."


def keep_ended(since: SinceBackup) -> None:
    for kind in WaitingChange.kinds():
        _KEEPERS[kind](since)


def _keep_schedules(since: SinceBackup) -> None:
    schedule = Schedule.State
    cancelled = {"state": schedule.CANCELLED.value, "due_at": None, "undo": ""}
    # Running it again could bring back the very change that the restore is meant to undo.
    _end(since, Schedule, [schedule.PENDING], {"$ne": schedule.PENDING.value}, cancelled)
    # The restored variables have its brief value, so it must still expire unless somebody kept it.
    _end(since, Schedule, [schedule.HOLDING], {"$in": ["cancelled", "kept"]}, cancelled)


def _keep_proposals(since: SinceBackup) -> None:
    for state in Proposal.State.REJECTED.value, Proposal.State.WITHDRAWN.value:
        closed = {"state": state, "closed_at": timezone.now()}
        _end(since, Proposal, [Proposal.State.OPEN], state, closed)


def _keep_rollouts(since: SinceBackup) -> None:
    active = [state.value for state in Rollout.ACTIVE]
    aborted = {"state": Rollout.State.ABORTED.value, "ended_at": timezone.now()}
    rollouts = _end(since, Rollout, active, {"$nin": active}, aborted)
    heads = since.staged[Head._meta.db_table]
    heads.update_many({"trial.rollout": {"$in": rollouts}}, {"$set": {"trial": None}})


_KEEPERS = {Schedule: _keep_schedules, Proposal: _keep_proposals, Rollout: _keep_rollouts}


def _end(
    since: SinceBackup, model: type[Model], then: list[str], now: str | Document, ending: Document
) -> list[str]:
    """End the rows that are in a state of `then` in the backup, and match `now` today."""
    live, staged = since.live[model._meta.db_table], since.staged[model._meta.db_table]
    waiting = staged.distinct("_id", {"state": {"$in": then}})
    ended = live.distinct("_id", {"_id": {"$in": waiting}, "state": now})
    staged.update_many({"_id": {"$in": ended}}, {"$set": {**ending, "note": _NOTE}})
    since.kept["ended schedules, rollouts and proposals"] += len(ended)
    return [str(pk) for pk in ended]
