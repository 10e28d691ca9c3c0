import pytest

from envvars.values.changes import Edit
from tests.fixtures import SHOP, plain, published, snapshot

ROLLOUTS = f"{SHOP}/rollouts/"


@pytest.fixture
def rollout(editor):
    """The route of a rollout of A=new over A=old."""
    editor.write(A="old", B="old")
    return f"{ROLLOUTS}{editor.post(ROLLOUTS, {'set': {'A': 'new'}}).json()['id']}/"


def test_history_and_export_show_the_stable_revision_until_promotion(editor, rollout):
    assert snapshot().candidate.variables == {"A": "new", "B": "old"}
    assert editor.get(f"{SHOP}/export/?as=json").json() == {"A": "old", "B": "old"}
    assert snapshot().revision == 1

    assert editor.post(f"{rollout}promote/").json()["revision"] == 2

    assert (published(), snapshot().candidate) == ({"A": "new", "B": "old"}, None)
    assert editor.post(f"{rollout}abort/").status_code == 409


def test_aborting_drops_the_candidate_and_makes_no_revision(editor, rollout):
    assert editor.post(f"{rollout}abort/").json()["state"] == "aborted"

    assert (snapshot().revision, snapshot().candidate) == (1, None)


def test_an_urgent_write_of_another_key_reaches_everybody_and_survives_promotion(editor, rollout):
    editor.write(B="urgent")

    assert published() == {"A": "old", "B": "urgent"}
    assert snapshot().candidate.variables == {"A": "new", "B": "urgent"}
    editor.post(f"{rollout}promote/")
    assert published() == {"A": "new", "B": "urgent"}


@pytest.mark.parametrize("value", ["urgent", "old"])
def test_an_urgent_write_of_the_same_key_ends_the_rollout(editor, rollout, value):
    assert editor.write(A=value).warnings == ["This aborts the rollout in shop."]

    assert (published()["A"], snapshot().candidate) == (value, None)
    assert editor.get(rollout).json()["note"] == "A write to A took its place."


def test_a_write_that_the_candidate_cannot_stand_on_ends_the_rollout(editor):
    editor.write(B=Edit("1"))
    editor.post(ROLLOUTS, {"set": {"A": {"value": "${B}", "template": True}}})

    editor.write(unset=["B"])

    assert (published(), snapshot().candidate) == ({}, None)


def test_a_groups_rotation_reaches_the_canaries_too(root, group, rollout):
    root.write("shared", PASSWORD=plain("rotated"))

    assert published()["PASSWORD"] == snapshot().candidate.variables["PASSWORD"] == "rotated"


def test_one_rollout_at_a_time_and_no_protection_or_archive_meanwhile(owner, rollout):
    assert owner.post(ROLLOUTS, {"set": {"C": "1"}}).status_code == 409
    assert owner.post(f"{SHOP}/protection/", {"protected": True}).status_code == 409
    assert owner.post(f"{SHOP}/archive/").status_code == 409


@pytest.mark.parametrize(
    ("options", "field"),
    [
        ({"steps": [50, 10]}, "steps"),
        ({"steps": [0]}, "steps"),
        ({"steps": []}, "steps"),
        ({"hold_seconds": 0}, "hold_seconds"),
        ({"labels": {"a\0": "b"}}, "labels"),
        ({"set": {}}, "set"),
        ({"dry_run": True}, "dry_run"),
    ],
)
def test_bad_input_starts_nothing(editor, options, field):
    answer = editor.post(ROLLOUTS, {"set": {"A": "1"}, **options})

    assert (answer.json()["errors"][0]["field"], snapshot().candidate) == (field, None)
