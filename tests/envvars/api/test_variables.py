from applications.models import AuditEntry
from tests.fixtures import SHOP, plain, published


def values(caller, query=""):
    rows = caller.get(f"{SHOP}/variables/{query}").json()["results"]
    return [(row["key"], row["value"], row["secret"]) for row in rows]


def test_a_new_variable_is_secret_unless_told_otherwise(editor):
    editor.put(f"{SHOP}/variables/A/", {"value": "1"})
    editor.put(f"{SHOP}/variables/log.level/", {"value": " debug\r\n", "secret": False})

    assert values(editor) == [("A", None, True), ("log.level", " debug\r\n", False)]


def test_a_new_value_keeps_the_flags_and_new_flags_keep_the_value(editor):
    editor.write(A=plain("1"))

    editor.put(f"{SHOP}/variables/A/", {"value": "2"})
    editor.put(f"{SHOP}/variables/A/", {"description": "Workers"})

    row = editor.get(f"{SHOP}/variables/A/").json()
    assert (row["value"], row["description"]) == ("2", "Workers")


def test_delete_removes_the_variable_once(editor):
    editor.write(A="1", B="2")

    assert editor.delete(f"{SHOP}/variables/A/").json()["revision"] == 2
    assert editor.delete(f"{SHOP}/variables/A/").status_code == 404
    assert published() == {"B": "2"}


def test_a_reveal_is_audited_and_not_for_viewers(editor, viewer):
    editor.write(A="hunter2")

    assert viewer.post(f"{SHOP}/variables/A/reveal/").status_code == 403
    answer = editor.post(f"{SHOP}/variables/A/reveal/", {"reason": "incident"})

    assert (answer.json()["value"], answer["Cache-Control"]) == ("hunter2", "no-store")
    entry = AuditEntry.objects.get(action="variables.reveal")
    assert (entry.actor, entry.keys, entry.reason) == ("ed", ["A"], "incident")


def test_clearing_the_secret_flag_is_an_audited_reveal_and_its_preview_shows_nothing(editor):
    editor.write(A="hunter2")

    preview = editor.put(f"{SHOP}/variables/A/", {"secret": False, "dry_run": True})
    assert b"hunter2" not in preview.content
    editor.put(f"{SHOP}/variables/A/", {"secret": False})

    assert AuditEntry.objects.get(action="variables.reveal").keys == ["A"]


def test_the_list_is_paged_by_key(editor):
    editor.write(A="1", B="2", C="3")

    first = editor.get(f"{SHOP}/variables/?limit=2").json()
    second = editor.get(first["next"]).json()

    assert [row["key"] for row in first["results"] + second["results"]] == ["A", "B", "C"]
    assert second["next"] is None
