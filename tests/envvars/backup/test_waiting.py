from datetime import timedelta

import pytest
from django.utils import timezone

from envvars.models import Schedule
from envvars.schedules.tasks import sweep
from tests.fixtures import SHOP, published, snapshot


def test_a_schedule_that_was_cancelled_or_has_run_does_not_run_after_a_restore(backup, editor):
    at = (timezone.now() + timedelta(hours=1)).isoformat()
    cancelled, ran, _ = (
        editor.post(f"{SHOP}/schedules/", {"set": {key: "1"}, "at": at}).json()["id"]
        for key in ("CANCELLED", "RAN", "WAITS")
    )
    editor.post(f"{SHOP}/schedules/", {"set": {"BRIEF": "1"}, "duration_seconds": 60})
    backup.make()
    editor.post(f"{SHOP}/schedules/{cancelled}/cancel/")
    Schedule.objects.filter(pk=ran).update(due_at=timezone.now())
    sweep()

    backup.restore()

    assert published() == {"BRIEF": "1"}
    Schedule.objects.filter(due_at__isnull=False).update(due_at=timezone.now())
    sweep()
    assert published() == {"WAITS": "1"}


@pytest.mark.parametrize(("move", "goes_on"), [("abort", False), ("promote", False), ("", True)])
def test_a_rollout_goes_on_after_a_restore_only_if_it_had_not_ended(backup, editor, move, goes_on):
    rollout = editor.post(f"{SHOP}/rollouts/", {"set": {"A": "1"}}).json()["id"]
    backup.make()
    if move:
        editor.post(f"{SHOP}/rollouts/{rollout}/{move}/")

    backup.restore()

    assert (published(), bool(snapshot().candidate)) == ({}, goes_on)


def test_a_rejected_proposal_stays_rejected(backup, protected, editor, owner):
    proposal = f"{SHOP}/proposals/{editor.write(A='2').proposal}/"
    backup.make()
    owner.post(f"{proposal}reject/")

    backup.restore()

    assert owner.post(f"{proposal}approve/").status_code == 409
