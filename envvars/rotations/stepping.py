"""Carrying rotations out.

A step reads, speaks to the database, and then writes what it did. A worker that dies leaves the
step to be taken again, which is harmless. No step touches a published login that works.
"""

import secrets
import string
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.utils import timezone

from envvars.models import Rotation, RotationRun
from envvars.models.rotation import PASSWORD_NAME
from envvars.rotations import announcing, checking, obstacles, publishing, runs
from envvars.rotations.claims import Claim, Lost, Rows
from envvars.rotations.databases import Database, Trouble
from envvars.rotations.obstacles import Obstacle
from envvars.rotations.runs import Step

_RANDOM_CHARACTERS = 40
_LONGEST_PAUSE = timedelta(seconds=15)
# A command that was given up may still reach the database late, so the login is tried again. Not
# after a cancelled run: a repair would publish, without review, what was just turned down.
_CHECK_AFTER = timedelta(minutes=2)
_NOT_LOCKED = "{} will be locked once nobody uses it. Both logins work."
_LOCKED_IN_USE = "{} is locked, but may still be in use. Forcing the run ends its connections."


class Wait(Exception):
    """The step cannot be taken yet."""

    def __init__(self, note: str, in_the_way: Sequence[Obstacle] = ()) -> None:
        self.note, self.in_the_way = note, in_the_way


def advance(pk: Any) -> None:
    """Take the rotation as far as it goes now, if it is due and no other worker has it."""
    with suppress(Lost):
        claim = Claim(pk)
        rows = claim.read()
        try:
            checking.login_if_due(claim, rows)
            claim.write(_start_if_due)
            while (rows := claim.read()).run:
                _STEPS[rows.run.step](claim, rows, rows.run)
            checking.lock_if_due(claim, rows)
            wait = Wait("")
        except Trouble as trouble:
            wait = Wait(f"It will try again: {trouble}.")
        except Wait as raised:
            wait = raised
        claim.write(lambda now: _release(now, rows.run, wait))


def _start_if_due(rows: Rows) -> None:
    rotation = rows.rotation
    is_due = rotation.next_run_at and rotation.next_run_at <= timezone.now()
    if is_due and not rows.run and not rotation.application.archived_at:
        rows.run = runs.begin(runs.server_actor(rotation), rotation, "")


def _start(claim: Claim, rows: Rows, run: RotationRun) -> None:
    """Choose the user, and store its password before the database hears of it."""
    rotation = rows.rotation
    user = _user_to_repair_with(claim, rows) if run.repair else _idle_user(claim, rows, run)
    letters = string.ascii_letters + string.digits
    password = rotation.mark + "".join(secrets.choice(letters) for _ in range(_RANDOM_CHARACTERS))
    event = f"Made a password for {user}."
    if runs.published_login(rotation, rows.state)[0] not in ("", *rotation.users):
        event += f" {rotation.user_key} holds a third user, which you must lock yourself."

    def store(now: Rows, run: RotationRun) -> None:
        run.new_user, run.old_user = user, rotation.other_than(user)
        run.sealed_password = now.state.vault.seal(PASSWORD_NAME, password)
        run.move(Step.SETTING, event)

    _write(claim, run, store)


def _idle_user(claim: Claim, rows: Rows, run: RotationRun) -> str:
    user = rows.rotation.other_than(runs.published_login(rows.rotation, rows.state)[0])
    if run.forced:
        return user
    in_the_way = obstacles.before_setting(rows.rotation, rows.state, user)
    if runs.may_follow_an_unfinished_one(rows.rotation, run):
        in_the_way += obstacles.left_behind(rows.rotation, rows.state)
    with claim.visit(rows) as database:
        in_the_way += obstacles.connections(user, database.connections(user))
    if in_the_way:
        raise Wait(f"A new password for {user} would break a login in use.", in_the_way)
    return user


def _user_to_repair_with(claim: Claim, rows: Rows) -> str:
    """The published login says nothing here. Programs may still hold a later one, which works."""
    rotation = rows.rotation
    presumed_busy = rotation.current_user or runs.published_login(rotation, rows.state)[0]
    spare = rotation.other_than(presumed_busy)
    with claim.visit(rows) as database:
        wrong = database.connections(spare) and not database.connections(presumed_busy)
    return presumed_busy if wrong else spare


def _set(claim: Claim, rows: Rows, run: RotationRun) -> None:
    user, password = run.new_user, runs.password_of(run, rows.state)
    with claim.visit(rows, password) as database:
        if run.forced:
            database.lock(user)
            database.disconnect(user)
        database.set_password(user, password)
        if not database.accepts(user, password):
            raise Trouble(f"{user} has its new password, but may not log in from this server")
    event = f"Set the password of {user}, and logged in with it."
    _write(claim, run, lambda _, run: run.move(Step.PUBLISHING, event))


def _keep_working(database: Database, user: str, password: str) -> None:
    """A database that fails over, or restarts, can lose its last writes."""
    if not database.accepts(user, password):
        database.set_password(user, password)
        if not database.accepts(user, password):
            raise Trouble(f"the new login of {user} is refused")


def _publish(claim: Claim, rows: Rows, run: RotationRun) -> None:
    note, password = "", runs.password_of(run, rows.state)
    # The password may have been set long ago: before a crash, or days of review.
    with claim.visit(rows, password) as database:
        _keep_working(database, run.new_user, password)

    def publish(now: Rows, run: RotationRun) -> None:
        nonlocal note
        note = publishing.publish(now.rotation, run, now.state)

    _write(claim, run, publish)
    if note:
        raise Wait(note)


def _lock_on_proof(claim: Claim, rows: Rows, run: RotationRun) -> None:
    rotation, old, forced = rows.rotation, run.old_user, run.forced
    if not runs.is_published(rotation, run, rows.state):
        event = "The variables no longer hold its login, so it locked nobody."
        _write(claim, run, lambda _, run: run.move(Step.CANCELLED, event))
        return
    password = runs.password_of(run, rows.state)
    in_the_way = [] if forced else obstacles.before_locking(rotation, rows.state, old, password)
    with claim.visit(rows, password) as database:
        _keep_working(database, run.new_user, password)
        if forced:
            database.lock(old)
            database.disconnect(old)
        else:
            in_the_way = _lock_if_unused(database, old, in_the_way)
        locked = not in_the_way or database.is_locked(old)
    if in_the_way:
        raise Wait((_LOCKED_IN_USE if locked else _NOT_LOCKED).format(old), in_the_way)
    _write(claim, run, lambda now, run: _finish(now.rotation, run, forced))


def _lock_if_unused(database: Database, user: str, in_the_way: list[Obstacle]) -> list[Obstacle]:
    """Returns what is in the way, before the lock or after it."""
    if found := in_the_way + obstacles.connections(user, database.connections(user)):
        return found
    database.lock(user)
    # A lock ends no connection, and one may have been opened since the look above.
    return obstacles.connections(user, database.connections(user))


def _finish(rotation: Rotation, run: RotationRun, forced: bool) -> None:
    if run.forced and not forced:
        # It was forced a moment ago, so the step is taken again, to end the connections.
        return
    how = "without proof, and ended its connections" if forced else "which nobody uses any more"
    run.move(Step.DONE, f"Locked {run.old_user}, {how}.")
    rotation.check_at = rotation.lock_check_at = timezone.now() + _CHECK_AFTER
    detail: dict[str, Any] = {"run": run.number, "user": run.old_user, "forced": forced}
    runs.record(runs.server_actor(rotation), "rotation.lock", rotation, **detail)
    announcing.finished(rotation, run)


def _undo(claim: Claim, rows: Rows, run: RotationRun) -> None:
    event = "The published login is as it was."
    if runs.published_login(rows.rotation, rows.state)[0] != run.new_user:
        with claim.visit(rows) as database:
            database.lock(run.new_user)
        event = f"Locked {run.new_user} again. {event}"
    _write(claim, run, lambda _, run: run.move(Step.CANCELLED, event))


_STEPS: dict[str, Callable[[Claim, Rows, RotationRun], None]] = {
    Step.STARTING: _start,
    Step.SETTING: _set,
    Step.PUBLISHING: _publish,
    Step.WAITING: _lock_on_proof,
    Step.UNDOING: _undo,
}


def _write(claim: Claim, seen: RotationRun, change: Callable[[Rows, RotationRun], None]) -> None:
    """Change the run, unless somebody has cancelled it since it was seen."""
    claim.write(lambda now: change(now, now.run) if now.run and _same(now.run, seen) else None)


def _same(run: RotationRun, seen: RotationRun | None) -> bool:
    return seen is not None and (run.pk, run.step) == (seen.pk, seen.step)


def _release(rows: Rows, seen: RotationRun | None, wait: Wait) -> None:
    rotation, run, now = rows.rotation, rows.run, timezone.now()
    rotation.claim, rotation.claimed_until = "", now
    unchecked = wait.note and not run and f"The published login is not checked yet. {wait.note}"
    rotation.note = unchecked or rotation.lock_note
    if run and _same(run, seen):
        run.note = wait.note
        run.obstacles = [*map(asdict, wait.in_the_way[: obstacles.MOST_KEPT])]
        announcing.if_stuck(rotation, run)
    times = [*filter(None, [rotation.check_at, rotation.lock_check_at, rotation.next_run_at])]
    if run:
        # The longer it has stood still, the less often the database is asked.
        rotation.due_at = now + min((now - run.moved_at) / 10, _LONGEST_PAUSE)
    elif times:
        pause = _LONGEST_PAUSE / 5 if wait.note or rotation.application.archived_at else timedelta()
        rotation.due_at = max(min(times), now + pause)
    else:
        rotation.due_at = None
