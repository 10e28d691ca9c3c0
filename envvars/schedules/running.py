"""Carrying schedules out. A step and its row commit together, so each step happens just once."""

from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from django.utils import timezone

from applications import audit
from applications.actors import Actor
from applications.errors import Conflict, Invalid, Refusal, Unavailable
from applications.mongo import database
from envvars.models import Revision, Schedule
from envvars.values.changes import ChangeSet, Definition
from envvars.values.state import State
from envvars.writing import outbox, proposal_reveals, waiting
from envvars.writing.commit import commit, writable
from envvars.writing.conflicts import changed_since
from envvars.writing.outcome import Outcome

Targets = dict[str, Definition | None]


def due() -> list[Any]:
    found = Schedule.objects.filter(due_at__lte=timezone.now()).order_by("due_at")
    return list(found.values_list("pk", flat=True)[:200])


def run(pk: Any) -> None:
    """Take the schedule's next step if it is still due, with its author's rights of now."""

    def still_due() -> Schedule | None:
        return Schedule.objects.filter(pk=pk, due_at__lte=timezone.now()).first()

    def step() -> None:
        if schedule := still_due():
            act = begin if schedule.state == Schedule.State.PENDING else put_back
            act(waiting.author(schedule), schedule)

    def fail(refusal: Refusal) -> None:
        if schedule := still_due():
            _fail(schedule, refusal)

    try:
        database.transact(step)
    except Unavailable:
        raise
    except Refusal as refusal:
        database.transact(partial(fail, refusal))


def begin(actor: Actor, schedule: Schedule) -> Outcome:
    if schedule.until and schedule.until <= timezone.now():
        raise Conflict("Its whole time passed while no background worker was running.")
    state = writable(actor, schedule.application.app_id)
    change_set = state.vault.open_change_set(schedule.change_set)
    old: Targets = {
        key: state.contents.own.get(key) for key in (*change_set.set, *change_set.unset)
    }
    _check_uncovered(state, change_set, schedule.created_at)
    old |= _take_over(state, set(old))

    outcome = _commit(actor, schedule, change_set)
    schedule.revision = outcome.revision
    proposal_reveals.record_for_started(schedule, outcome.revision, actor.origin)
    if schedule.until:
        schedule.state, schedule.due_at = Schedule.State.HOLDING, schedule.until
        schedule.undo = state.vault.seal_change_set(ChangeSet.reaching(old.items()))
        schedule.save()
    else:
        finish(schedule, Schedule.State.DONE, "")
    return outcome


def put_back(actor: Actor, schedule: Schedule) -> None:
    state = writable(actor, schedule.application.app_id)
    held, changed = _held(state, schedule)
    reason = f"The time of revision {schedule.revision} is up"
    change_set = replace(ChangeSet.reaching(held.items()), reason=reason, kind="expiry")
    _check_uncovered(state, change_set, schedule.at)
    _commit(actor, schedule, change_set)
    left = f"Left alone, as changed since: {', '.join(changed)}." if changed else ""
    finish(schedule, Schedule.State.DONE, left)


def finish(schedule: Schedule, state: Schedule.State, note: str) -> None:
    schedule.state, schedule.note, schedule.due_at, schedule.undo = state, note, None, ""
    schedule.save()


def record(
    actor: Actor, action: str, schedule: Schedule, reason: str, batch: database.Batch | None = None
) -> None:
    audit.record(
        actor,
        action,
        schedule.application,
        keys=schedule.keys,
        reason=reason,
        notable=schedule.state == Schedule.State.FAILED,
        batch=batch,
        schedule=str(schedule.pk),
    )


def _fail(schedule: Schedule, refusal: Refusal) -> None:
    pending = schedule.state == Schedule.State.PENDING
    what = "It was not applied." if pending else "The old values were not put back."
    cause = refusal.detail
    if schedule.application.is_group and isinstance(refusal, Invalid):
        # The refusal names the author's applications, and everybody in the group reads the note.
        cause = "It would break the group or an attached application. A dry run shows which."
    finish(schedule, Schedule.State.FAILED, f"{what} {cause}")
    record(Actor.system("schedules"), "schedule.fail", schedule, schedule.note)
    detail = {"schedule": str(schedule.pk), "keys": schedule.keys, "reason": schedule.note}
    outbox.announce(schedule.application, "schedule.failed", actor=schedule.author, **detail)


def _check_uncovered(state: State, change_set: ChangeSet, since: datetime) -> None:
    """A group's variable needs no review to change while an own one hides it."""
    hiding = change_set.unset & state.contents.own.keys()
    if not (state.application.protected and hiding and state.head.groups):
        return
    later = Revision.objects.filter(application_id__in=state.head.groups, time__gt=since)
    if revision := later.filter(keys__overlap=sorted(hiding)).only("keys").first():
        keys = ", ".join(sorted(hiding.intersection(revision.keys)))
        raise Conflict(f"A group changed what is behind {keys} unreviewed. Propose the deletion.")


def _commit(actor: Actor, schedule: Schedule, change_set: ChangeSet) -> Outcome:
    app_id = schedule.application.app_id
    outcome = commit(actor, app_id, change_set, approved=schedule.approved)
    if outcome.proposal:
        # Raising drops that proposal, which could be approved at any time and for good.
        raise Conflict("It reaches an application that has been protected since. Propose it anew.")
    return outcome


def _held(state: State, schedule: Schedule) -> tuple[Targets, list[str]]:
    """The old definitions of the keys that nobody has changed since, and the other keys."""
    undo = state.vault.open_change_set(schedule.undo)
    old: Targets = dict.fromkeys(undo.unset)
    old |= {key: edit.on(Definition("")) for key, edit in undo.set.items()}
    changed = changed_since(state, schedule.revision or 0, old)
    return {key: old[key] for key in old if key not in changed}, sorted(changed)


def _take_over(state: State, keys: set[str]) -> Targets:
    """Take these keys from schedules that hold them, so that what returns is the lasting value."""
    taken: Targets = {}
    holders = Schedule.objects.filter(application=state.application, state=Schedule.State.HOLDING)
    for holder in holders.filter(keys__overlap=sorted(keys)):
        held, _ = _held(state, holder)
        taken |= {key: held.pop(key) for key in keys & held.keys()}
        if held:
            holder.undo = state.vault.seal_change_set(ChangeSet.reaching(held.items()))
            holder.save()
        else:
            finish(holder, Schedule.State.DONE, "A later schedule took its keys over.")
    return taken
