"""How much of the record a rollout's sweep reads."""

from datetime import timedelta

import pytest
from django.utils import timezone

from envvars.fleet import store
from envvars.models import Rollout
from envvars.rollouts import stepping
from tests.fixtures import SHOP

CANARY = {"labels": {"zone": "a"}}


class Clock:
    def __init__(self):
        self.now = timezone.now()

    def __call__(self):
        return self.now


@pytest.fixture
def sweep(editor, report, monkeypatch):
    """sweep(seconds, pids): so much later, those report. Gives how many instances a sweep reads.

    Of the instances 0 to 9, the first three are canaries, which have begun to hold.
    """
    clock, read, parse = Clock(), [], store._instances
    monkeypatch.setattr(timezone, "now", clock)
    monkeypatch.setattr(store, "_READ_AT_ONCE", 2)

    def counting(*arguments):
        for instance in parse(*arguments):
            read.append(instance)
            yield instance

    def run(seconds=1, pids=range(10)):
        clock.now += timedelta(seconds=seconds)
        rollout = Rollout.objects.get()
        canary = {**CANARY, "rollout": str(rollout.pk) if rollout.aimed else None}
        for pid in pids:
            report(pid, 1, **(canary if pid < 3 else {}))
        read.clear()
        stepping.step(rollout.pk)
        return len(read)

    monkeypatch.setattr(store, "_instances", counting)
    editor.write(A="old")
    body = {"set": {"A": "new"}, "steps": [50], "hold_seconds": 30, **CANARY}
    assert editor.post(f"{SHOP}/rollouts/", body).status_code == 201
    assert [run(), run()] == [10, 10]
    assert Rollout.objects.get().healthy_since
    return run


def test_hold_reads_only_the_canaries_and_ends_on_a_look_at_everybody(sweep, report):
    assert [sweep(5) for _ in range(5)] == [3] * 5
    # It is chosen, and has not been handed the candidate.
    report(10, 1, **CANARY)
    assert sweep(5) == 11
    rollout = Rollout.objects.get()
    assert (rollout.step, rollout.note) == (0, "Waiting for web (pid 10) to apply the change.")


def test_canary_that_starts_and_crashes_during_the_hold_rolls_it_back_at_once(sweep, report):
    report(10, 1, state="crashed", offered_rollout=str(Rollout.objects.get().pk))
    assert sweep() == 4
    assert Rollout.objects.get().state == "rolled_back"


def test_silent_canary_is_judged_beside_the_rest_of_the_fleet(sweep):
    assert [sweep(6, range(3, 10)) for _ in range(4)] == [3, 3, 3, 3 + 10]
    assert Rollout.objects.get().state == "rolled_back"
