import pytest

from runtime_watcher.follower import backoff
from runtime_watcher.reconciler import describe, reconcile
from runtime_watcher.settings import Settings
from tests.runtime_watcher.support.golden import SNAPSHOT

CANARY = Settings("shop", container_id="pod-4", labels={"zone": "a"})


def test_candidate_is_taken_only_while_reporting_but_kept_through_trouble():
    assert reconcile(SNAPSHOT, CANARY, reporting=False).rollout is None

    taken = reconcile(SNAPSHOT, CANARY, reporting=True)

    assert (taken.rollout, taken.variables["GREETING"]) == ("rollout-1", "hi")
    assert reconcile(SNAPSHOT, CANARY, taken, reporting=False) == taken


def test_difference_is_described_by_a_bounded_number_of_names():
    assert describe({"A": "1", "B": "1"}, {"A": "2", "C": "1"}) == "added C; changed A; removed B"
    assert describe({}, {f"K{n:02}": "" for n in range(25)}).endswith("K19 and 5 more")


@pytest.mark.parametrize(("failures", "most"), [(0, 0.2), (2, 0.8), (10_000, 3)])
def test_backoff_is_jittered_and_capped(failures, most):
    delays = {backoff(failures) for _ in range(100)}

    assert len(delays) > 1
    assert 0 < min(delays) < max(delays) <= most
