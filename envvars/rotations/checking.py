"""Trying the published login, after a restore and after each finished run, and repairing it."""

from django.utils import timezone

from envvars.models.rotation import PASSWORD_NAME
from envvars.rotations import runs
from envvars.rotations.claims import Claim, Rows
from envvars.rotations.runs import Step


def if_due(claim: Claim, rows: Rows) -> None:
    check_at = rows.rotation.check_at
    if not check_at or check_at > timezone.now() or not _is_at_rest(rows):
        return
    user, password = runs.published_login(rows.rotation, rows.state)
    ours = user in rows.rotation.users
    with claim.visit(rows, password) as database:
        works = ours and database.accepts(user, password)

    def conclude(now: Rows) -> None:
        # A backup from before the first run may name another user, which nothing here has locked.
        if ours and not works:
            _repair(now, user)
        elif works and now.rotation.unsettled and not now.run:
            _settle(now, user, password)
        now.rotation.check_at, now.rotation.unsettled = None, False

    claim.write(conclude)


def _is_at_rest(rows: Rows) -> bool:
    """A run that has begun looks after the login itself."""
    return not rows.run or rows.run.step == Step.STARTING


def _repair(rows: Rows, user: str) -> None:
    """With a new password. The one that is published may have been retired after a leak."""
    actor, reason = runs.server_actor(rows.rotation), f"The database refuses the login of {user}"
    run = rows.run = rows.run or runs.begin(actor, rows.rotation, reason)
    run.repair = True
    run.move(Step.STARTING, f"{reason}, so this run repairs it.")
    runs.record(actor, "rotation.repair", rows.rotation, reason, notable=True, run=run.number)


def _settle(rows: Rows, user: str, password: str) -> None:
    """Keep the published login, and lock the other user on proof."""
    rotation = rows.rotation
    run = rows.run = runs.begin(runs.server_actor(rotation), rotation, "A restore cut a run short")
    rotation.current_user, run.revision = user, rows.state.head.revision
    run.new_user, run.old_user = user, rotation.other_than(user)
    run.sealed_password = rows.state.vault.seal(PASSWORD_NAME, password)
    run.move(Step.WAITING, f"The restored login of {user} works, and stays.")
