"""The sweep's decisions, on a simulated clock and fleet. test_end_to_end.py has real ones."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from applications.models import AuditEntry
from applications.mongo import database
from envvars.models import Rollout
from envvars.rollouts import stepping
from envvars.rollouts.judging import Observation
from envvars.rollouts.surveying import Survey
from runtime_watcher.protocol.reports import InstanceReport
from tests.fixtures import SHOP, published, snapshot
from tests.support.reports import report_instances

ROLLOUTS = f"{SHOP}/rollouts/"


class Fleet:
    """Ten containers that follow the candidate, and report at every sweep unless they are mute."""

    def __init__(self):
        self.now = timezone.now()
        self.redis_since = self.now - timedelta(hours=1)
        self.labels = {f"c{n}": {"zone": "a" if n < 2 else "b"} for n in range(10)}
        self.heard, self.mute, self.on_candidate, self.on_canary = {}, set(), {}, {}

    @property
    def canaries(self):
        candidate = snapshot().candidate
        chooses = candidate.selector.chooses if candidate else lambda *_: False
        name = candidate and candidate.rollout
        return {c for c, labels in self.labels.items() if chooses(name, c, labels)}

    def run(self, seconds, redis=True):
        """Sweep every five seconds, and return the rollout."""
        for _ in range(seconds // 5):
            self.now += timedelta(seconds=5)
            rollout = Rollout.objects.get()
            if rollout.active:
                self._sweep(self._survey(str(rollout.pk)) if redis else None)
        return Rollout.objects.get()

    def empty_redis(self):
        self.heard, self.redis_since = {}, self.now

    def _sweep(self, survey):
        database.transact(lambda: stepping.advance(Rollout.objects.get(), survey, self.now))

    def _survey(self, rollout):
        canaries = self.canaries
        for name in self.labels.keys() - self.mute:
            report = InstanceReport(name, name, name, 7, "epoch", 1, labels=self.labels[name])
            if name in canaries:
                changes = {"rollout": rollout, "offered_rollout": rollout, **self.on_candidate}
                report = replace(report, **changes)
                report = replace(report, **self.on_canary.get(name, {}))
            self.heard[name] = report, self.now
        seen = [Observation(r, (self.now - at).total_seconds()) for r, at in self.heard.values()]
        return Survey(seen, self.redis_since)


@pytest.fixture
def fleet(editor):
    editor.write(A="old")
    return Fleet()


@pytest.fixture
def start(editor, fleet):
    def make(**options):
        body = {"set": {"A": "new"}, "steps": [20, 50], "hold_seconds": 10, **options}
        route = f"{ROLLOUTS}{editor.post(ROLLOUTS, body).json()['id']}/"
        assert fleet.canaries == set()
        fleet.run(5)
        return route

    return make


def test_it_holds_widens_by_exact_shares_keeps_its_canaries_and_is_promoted(fleet, start):
    start()
    first = fleet.canaries
    fleet.run(10)
    assert len(first) == 2
    assert fleet.canaries == first

    fleet.run(5)
    assert len(fleet.canaries) == 5
    assert first < fleet.canaries
    assert published() == {"A": "old"}

    assert (fleet.run(15).state, published()) == ("promoted", {"A": "new"})


def test_labelled_containers_go_first_and_stay(fleet, start):
    start(labels={"zone": "a"})
    assert fleet.canaries == {"c0", "c1"}

    assert fleet.run(15).step == 1
    assert fleet.canaries >= {"c0", "c1"}


@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ({"callback_failures": ["swap_pool: OSError"]}, "rejected the change (swap_pool: OSError)"),
        ({"healthy": False}, "failed its health command"),
        ({"state": "crashed"}, "crashed"),
        ({"state": "crashed", "rollout": None}, "crashed"),
        ({"refused": ["A"]}, "refused A"),
        (
            {"rollout": None, "effect": "failed", "effect_cause": "it exited with 3"},
            "could not use the change (it exited with 3)",
        ),
        ({"rollout": None}, "did not apply the change in 60 s"),
    ],
)
def test_a_failing_canary_rolls_it_back(fleet, start, trouble, cause):
    fleet.on_candidate = trouble
    start()

    rollout = fleet.run(75)

    assert (rollout.state, rollout.step, snapshot().candidate) == ("rolled_back", 0, None)
    assert cause in rollout.note
    assert AuditEntry.objects.get(notable=True).reason == rollout.note


@pytest.mark.parametrize("redis_emptied", [False, True])
def test_a_canary_that_stops_reporting_rolls_it_back_even_if_the_hold_ends_first(
    fleet, start, redis_emptied
):
    start()
    fleet.run(5)
    fleet.mute = {min(fleet.canaries)}
    if redis_emptied:
        fleet.empty_redis()

    rollout = fleet.run(40)

    assert (rollout.state, rollout.step) == ("rolled_back", 0)
    assert "stopped reporting" in rollout.note


@pytest.mark.parametrize("outage", ["redis", "every report"])
def test_an_outage_neither_advances_it_nor_rolls_it_back(fleet, start, outage):
    start()
    fleet.run(5)
    fleet.mute = set(fleet.labels)

    rollout = fleet.run(60, redis=outage != "redis")
    assert (rollout.state, rollout.step) == ("running", 0)

    fleet.mute = fleet.canaries
    assert fleet.run(10).state == "running"
    fleet.mute = set()
    assert fleet.run(40).state == "promoted"


def test_with_no_canary_it_waits(fleet, start):
    start(labels={"zone": "nowhere"})

    rollout = fleet.run(40)

    assert (rollout.state, rollout.step) == ("running", 0)
    assert "has zone=nowhere, so it waits for one. Those in use: zone=a, zone=b." in rollout.note


def test_a_label_that_nobody_has_is_a_warning_at_the_start(editor, shop):
    report_instances(shop, {"labels": {"app": "x", "track": "canary"}})

    started = editor.post(ROLLOUTS, {"set": {"A": "1"}, "labels": {"track": "canry"}}).json()

    assert started["outcome"]["warnings"] == [started["note"]]
    assert started["note"].endswith("Those in use: track=canary, app=x.")


def test_a_change_that_makes_canaries_exit_does_not_move_on_to_others(fleet, start):
    fleet.on_candidate = {"state": "exited"}
    start()
    first = fleet.canaries

    assert (fleet.run(40).step, fleet.canaries) == (0, first)


@pytest.mark.parametrize(
    ("doubt", "note"),
    [
        ({"restart_needed": ["A"]}, "untried"),
        ({"health_pending": True}, "health command"),
        ({"effect": "pending"}, "to use the change"),
        ({"effect": "unknown", "effect_cause": "a signal was sent"}, "a signal was sent"),
        (
            {"effect": "stale", "effect_keys": ["A"], "read_at": {"A": "x.py:7"}, "healthy": True},
            "A, read at x.py:7",
        ),
    ],
)
def test_canaries_that_have_not_tried_the_change_prove_nothing(fleet, start, doubt, note):
    fleet.on_candidate = doubt
    start()

    rollout = fleet.run(30)

    assert rollout.step == 0
    assert note in rollout.note


def test_an_earlier_watchers_master_does_not_vouch_for_its_stale_worker(fleet, start):
    start(labels={"zone": "a"})
    fleet.on_canary["c0"] = {"read": ["A"], "restart_needed": ["A"]}
    assert fleet.run(30).step == 0

    fleet.on_canary["c1"] = {"read": ["A"]}
    assert fleet.run(20).step == 1


def test_the_hold_starts_when_a_slow_replacement_is_in_use(fleet, start):
    fleet.on_candidate = {"rollout": None, "effect": "pending"}
    start()
    rollout = fleet.run(75)
    assert (rollout.state, rollout.healthy_since) == ("running", None)

    fleet.on_candidate = {"effect": "stale", "effect_keys": ["OTHER"]}
    assert fleet.run(10).step == 0
    rollout = fleet.run(5)
    assert (rollout.step, rollout.caveat) == (1, "")


def test_earlier_watchers_are_promoted_with_a_word_on_what_was_not_seen(editor, fleet, start):
    route = start()
    fleet.run(30)

    rollout = editor.get(route).json()

    assert rollout["state"] == "promoted"
    assert rollout["caveat"].startswith("5 of 5 canary instance(s) have a watcher of an earlier")
    assert rollout["caveat"] in AuditEntry.objects.get(action="rollout.promote").reason


def test_a_paused_rollout_does_not_widen_and_is_still_guarded(editor, fleet, start):
    route = start()

    editor.post(f"{route}pause/")
    assert fleet.run(30).step == 0
    editor.post(f"{route}resume/")
    assert fleet.run(20).step == 1
    editor.post(f"{route}pause/")
    fleet.on_candidate = {"healthy": False}
    assert fleet.run(5).state == "rolled_back"


def test_it_is_rolled_back_when_its_author_loses_the_right(owner, fleet, start):
    start()
    owner.delete(f"{SHOP}/members/ed/")

    assert fleet.run(5).note == "Its author may no longer make this change."
