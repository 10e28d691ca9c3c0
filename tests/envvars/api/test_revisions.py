import base64

import pytest

from envvars.values.changes import Edit
from tests.fixtures import SHOP, plain, published

REVISIONS = f"{SHOP}/revisions/"


def sides(changes):
    return [(change["key"], change["before"], change["after"]) for change in changes]


def test_revisions_come_newest_first_with_secrets_masked(editor, viewer):
    editor.write(A=plain("1"), S="hunter2")
    editor.post(f"{SHOP}/changes/", {"set": {"A": "2", "S": "hunter3"}, "reason": "more"})

    newest, oldest = viewer.get(REVISIONS).json()["results"]

    assert (newest["number"], newest["actor"], newest["reason"]) == (2, "ed", "more")
    assert sides(newest["changes"]) == [("A", "1", "2"), ("S", None, None)]
    assert oldest["number"] == 1


def test_a_keys_timeline_has_only_that_key(editor):
    editor.write(A=plain("1"), B="1")
    editor.write(B="2")
    editor.write(unset=["A"])

    found = editor.get(f"{REVISIONS}?key=A").json()["results"]

    assert [sides(r["changes"]) for r in found] == [[("A", "1", None)], [("A", None, "1")]]


def test_marking_a_variable_secret_masks_its_plain_past(editor, viewer):
    editor.write(A=plain("hunter2"), URL=plain("db://${A}", template=True))
    editor.write(A=Edit(secret=True))
    editor.write(unset=["A", "URL"])

    for path in "", "1/", "0/diff/?to=1", "1/diff/?to=3":
        answer = viewer.get(REVISIONS + path)
        assert answer.status_code == 200
        assert b"hunter2" not in answer.content


def test_a_deleted_template_does_not_give_away_what_became_secret_later(editor, viewer):
    editor.write(A=plain("first"), URL=plain("db://${A}", template=True))
    editor.write(A=plain("hunter2"))
    editor.write(unset=["URL"], UNRELATED="a secret from the start")
    assert b"db://hunter2" in viewer.get(REVISIONS).content

    editor.write(A=Edit(secret=True))

    for path in "", "?key=URL", "2/":
        answer = viewer.get(REVISIONS + path)
        assert b"URL" in answer.content
        assert b"hunter2" not in answer.content


def test_a_template_that_goes_as_its_key_turns_secret_gives_nothing_away(root, group, viewer):
    root.write("shared", A=plain("hunter2"), URL=plain("db://${A}", template=True))

    root.write("shared", unset=["URL"], A=Edit(secret=True))

    assert b"hunter2" not in viewer.get(REVISIONS).content


def test_a_diff_spans_any_two_revisions_in_either_direction(editor):
    editor.write(A=plain("1"), B=plain("1"))
    editor.write(A="2", B="2", C=plain("2"))
    editor.write(A="3", B="1")

    forward = editor.get(f"{REVISIONS}1/diff/?to=3").json()["changes"]
    backward = editor.get(f"{REVISIONS}3/diff/?to=1").json()["changes"]

    assert sides(forward) == [("A", "1", "3"), ("C", None, "2")]
    assert sides(backward) == [("A", "3", "1"), ("C", "2", None)]


def test_rollback_is_a_new_revision_with_the_old_state(editor):
    editor.write(A="1", B=plain("1", description="Kept"))
    editor.write(A="2", C="2", unset=["B"])

    assert editor.post(f"{REVISIONS}1/rollback/").json()["revision"] == 3

    assert published() == {"A": "1", "B": "1"}
    assert editor.get(f"{SHOP}/variables/B/").json()["description"] == "Kept"


def test_revert_undoes_one_revision_and_keeps_later_edits(editor):
    editor.write(A="1")
    editor.write(A="2", B="2")
    editor.write(C="3")

    editor.post(f"{REVISIONS}2/revert/")

    assert published() == {"A": "1", "C": "3"}


def test_revert_conflicts_with_a_later_edit_of_the_same_key(editor):
    editor.write(A="1", B="1")
    editor.write(A="2", B="2")
    editor.write(A="3")

    answer = editor.post(f"{REVISIONS}2/revert/")

    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (409, "A")
    assert published() == {"A": "3", "B": "2"}


@pytest.mark.parametrize("path", ["9/rollback/", "0/revert/", f"{10**30}/revert/"])
def test_a_revision_that_does_not_exist_is_not_found(editor, path):
    assert editor.post(REVISIONS + path).status_code == 404


@pytest.mark.parametrize("cursor", [b"\xff", b"p=abc", b"p=" + b"9" * 40, b"o=-1"])
def test_a_malformed_cursor_is_no_server_error(editor, cursor):
    for path in REVISIONS, "/api/v1/audit/":
        assert editor.get(path, {"cursor": base64.b64encode(cursor)}).status_code in (200, 400)
