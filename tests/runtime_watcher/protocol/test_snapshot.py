import pytest

from runtime_watcher.protocol import ProtocolError, events
from runtime_watcher.protocol.snapshot import Selector, Snapshot, position
from tests.runtime_watcher.support.golden import FIXTURES, SNAPSHOT


def test_snapshot_is_still_encoded_as_in_version_1():
    golden = (FIXTURES / "stream-v1.txt").read_bytes()

    assert golden.startswith(events.encode(events.SNAPSHOT, SNAPSHOT.to_json()) + events.HEARTBEAT)


def test_unknown_fields_are_ignored():
    assert Snapshot.from_json({**SNAPSHOT.to_json(), "added_later": [1]}) == SNAPSHOT


@pytest.mark.parametrize(
    "damage",
    [
        {"version": 2},
        {"revision": "7"},
        {"revision": True},
        {"epoch": None},
        {"variables": None},
        {"variables": {"A": 1}},
        {"candidate": {"rollout": "r"}},
    ],
)
def test_malformed_snapshot_is_refused(damage):
    with pytest.raises(ProtocolError):
        Snapshot.from_json({**SNAPSHOT.to_json(), **damage})


def test_snapshot_shows_no_value_when_printed():
    assert "hello" not in repr(SNAPSHOT)


def test_container_has_the_same_position_in_every_release():
    assert position("rollout-1", "pod-1") == 0.9084284695742504


def test_wider_share_keeps_the_earlier_canaries():
    def chosen(share):
        return {n for n in range(1000) if Selector(share).chooses("r", f"pod-{n}", {})}

    assert set() == chosen(0) < chosen(0.1) < chosen(0.5) < chosen(1) == set(range(1000))
    assert 70 < len(chosen(0.1)) < 130


def test_selector_needs_all_of_its_labels():
    selector = Selector(labels={"zone": "a", "tier": "web"})

    assert selector.chooses("r", "pod", {"zone": "a", "tier": "web", "other": "x"})
    assert not selector.chooses("r", "pod", {"zone": "a"})


def test_share_adds_to_the_labelled_containers():
    assert Selector(1.0, {"zone": "a"}).chooses("r", "pod", {"zone": "b"})
