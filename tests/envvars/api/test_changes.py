import pytest
from django.test import Client

from tests.fixtures import SHOP, plain, published

CHANGES = f"{SHOP}/changes/"


def test_sets_and_unsets_are_applied_as_one(editor):
    editor.write(OLD="1")
    body = {"set": {"A": "hunter2", "B": {"value": "2", "secret": False}}, "unset": ["OLD"]}

    answer = editor.post(CHANGES, body).json()

    assert answer["revision"] == 2
    assert [(c["key"], c["action"], c["after"]) for c in answer["changes"]] == [
        ("A", "added", None),
        ("B", "added", "2"),
        ("OLD", "deleted", None),
    ]
    assert published() == {"A": "hunter2", "B": "2"}


def test_a_dry_run_shows_the_changes_and_stores_nothing(editor):
    answer = editor.post(CHANGES, {"set": {"A": "1"}, "dry_run": True}).json()

    assert (answer["revision"], answer["changes"][0]["key"], published()) == (0, "A", {})


@pytest.mark.parametrize(
    ("body", "field", "cause"),
    [
        ({"set": {"2FA": "hunter2"}}, "2FA", "starts with a letter"),
        ({"set": {"A=hunter2": "x"}}, "A=...", "starts with a letter"),
        ({"set": {"A\n": "hunter2"}}, "A\n", "starts with a letter"),
        ({"set": {"HYAC_URL": "hunter2"}}, "HYAC_URL", "reserved"),
        ({"set": {"A": "hunter2\0"}}, "A", "NUL"),
        ({"set": {"A": "hunter2" + "é" * 32765}}, "A", "65536"),
        ({"set": {"A": 7}}, "set.A", "string"),
        ({"set": {"A": None}}, "set.A", "string"),
        ({"set": {"A": {"secret": False}}}, "A", "needs a value"),
        ({"set": {"A": {"value": "hunter2", "secert": False}}}, "set.A.secert", "no such field"),
        ({"set": {"A": {"value": "hunter2", "type": "integer"}}}, "A", "whole number"),
        ({"set": {"A": "hunter2"}, "unset": ["A"]}, "A", "both"),
        ({"set": {f"K{n}": "" for n in range(2001)}}, "set", "2000"),
        ({"set": {f"K{n}": "x" * 65536 for n in range(16)}}, "set", "1048576"),
        ({"sets": {"A": "hunter2"}}, "sets", "no such field"),
        ({"set": {"A": "hunter2"}, "base_revision": 9}, "base_revision", "latest revision is 0"),
        (["hunter2"], "body", "dictionary"),
    ],
    ids=lambda case: str(case)[:30],
)
def test_bad_input_is_refused_with_the_field_and_the_cause(editor, body, field, cause):
    answer = editor.post(CHANGES, body)

    assert (answer.status_code, answer["Content-Type"]) == (400, "application/problem+json")
    [error] = answer.json()["errors"]
    assert error["field"] == field
    assert cause in error["detail"]
    assert b"hunter2" not in answer.content
    assert published() == {}


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ('{"set": {"A": "\\ud800"}}', 400),
        ('{"set": {"\\ud800": "1"}}', 400),
        ('{"set": ', 400),
        ("[" * 100_000, 400),
        (" " * (4 * 1024 * 1024 + 1), 413),
    ],
    ids=["surrogate value", "surrogate key", "cut short", "deep", "large"],
)
def test_a_malformed_body_is_a_problem_and_not_a_crash(editor, text, status):
    answer = editor.post(CHANGES, text, content_type="application/json")

    assert answer.status_code == answer.json()["status"] == status


def test_a_stale_edit_of_the_same_key_conflicts_and_shows_both(editor, owner):
    editor.write(A=plain("1"), S="old-secret")
    owner.write(A="theirs", S="their-secret")

    answer = editor.post(CHANGES, {"set": {"A": "mine", "S": "my-secret"}, "base_revision": 1})

    assert answer.status_code == 409
    shown = [(c["key"], c["before"], c["after"], c["actor"]) for c in answer.json()["conflicts"]]
    assert shown == [("A", "theirs", "mine", "olga"), ("S", None, None, "olga")]
    assert published()["A"] == "theirs"


def test_stale_edits_of_different_keys_both_succeed(editor, owner):
    owner.post(CHANGES, {"set": {"A": "1"}, "base_revision": 0})
    editor.post(CHANGES, {"set": {"B": "2"}, "base_revision": 0})

    assert published() == {"A": "1", "B": "2"}


def test_a_repeat_with_an_idempotency_key_does_not_undo_a_later_change(editor):
    first = editor.post(CHANGES, {"set": {"A": "1"}}, HTTP_IDEMPOTENCY_KEY="k")
    editor.write(A="2")

    repeat = editor.post(CHANGES, {"set": {"A": "1"}}, HTTP_IDEMPOTENCY_KEY="k")

    assert repeat.json() == first.json()
    assert published() == {"A": "2"}


def test_an_idempotency_key_is_for_one_change_set_of_one_caller(editor, owner):
    editor.post(CHANGES, {"set": {"A": "1"}}, HTTP_IDEMPOTENCY_KEY="k")

    assert editor.post(CHANGES, {"set": {"A": "2"}}, HTTP_IDEMPOTENCY_KEY="k").status_code == 400
    assert (
        owner.post(CHANGES, {"set": {"A": "3"}}, HTTP_IDEMPOTENCY_KEY="k").json()["revision"] == 2
    )


def test_a_key_that_loads_code_is_stored_with_a_warning(editor):
    answer = editor.post(CHANGES, {"set": {"LD_PRELOAD": "/x.so"}}).json()

    assert "--allow-key" in answer["warnings"][0]


def test_the_panels_login_can_read_but_not_write_without_its_csrf_token(editor):
    browser = Client(enforce_csrf_checks=True)
    browser.force_login(editor.user, backend="django.contrib.auth.backends.ModelBackend")

    assert browser.get(f"{SHOP}/variables/").status_code == 200
    assert browser.post(CHANGES, {"set": {"A": "1"}}, "application/json").status_code == 403
