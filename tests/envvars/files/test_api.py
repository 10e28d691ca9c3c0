import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from applications.models import AuditEntry
from envvars.files import formats
from envvars.values import reading
from envvars.values.changes import ChangeSet
from envvars.writing import lifecycle
from envvars.writing.commit import commit
from tests.fixtures import SHOP, plain, published


def upload(caller, text, name=".env", headers=None, **fields):
    body = {"file": SimpleUploadedFile(name, text.encode()), **fields}
    return caller.post(f"{SHOP}/import/", body, format="multipart", headers=headers)


def actions(answer):
    return {change["key"]: change["action"] for change in answer.json()["changes"]}


@pytest.fixture
def layered(root, shop):
    """A plain template that is secret through a group's password."""
    lifecycle.create(root.actor, "database", kind="group")
    root.write("database", PASSWORD="pa$$word")
    commit(root.actor, "shop", ChangeSet(attach=("database",)))
    root.write(URL=plain("db://app:${PASSWORD}@${HOST}", template=True), HOST=plain("db1"))


def test_an_import_keeps_flags_and_makes_new_variables_secret(editor):
    editor.write(PORT=plain("80", type="integer", description="Listens here"), OTHER="kept")

    answer = upload(editor, "PORT=81\nTOKEN=ab#cd\n", reason="Move in")

    assert actions(answer) == {"PORT": "updated", "TOKEN": "added"}
    assert "line 2: TOKEN" in answer.json()["warnings"][0]
    assert b"ab#cd" not in answer.content
    port = reading.variable(editor.actor, "shop", "PORT")
    assert (port.value, port.type, port.description) == ("81", "integer", "Listens here")
    assert published() == {"PORT": "81", "TOKEN": "ab#cd", "OTHER": "kept"}


def test_a_dry_run_previews_pruning_and_its_revision_guards_the_real_run(editor):
    editor.write(OLD="1")

    preview = upload(editor, "NEW=2", prune=True, dry_run=True)
    editor.write(LATER="3")
    stale = upload(editor, "NEW=2", prune=True, base_revision=preview.json()["revision"])

    assert actions(preview) == {"NEW": "added", "OLD": "deleted"}
    assert stale.status_code == 409
    assert published() == {"OLD": "1", "LATER": "3"}


def test_the_format_is_the_given_one_or_else_follows_the_name(editor):
    upload(editor, '{"A": 1}', "Shop.JSON")
    upload(editor, 'B="2"', "shop.json", format="docker")

    assert published() == {"A": "1", "B": '"2"'}


def test_one_bad_line_changes_nothing(editor):
    answer = upload(editor, 'GOOD=1\nBAD="hunter2\n')

    assert answer.status_code == 400
    assert answer.json()["errors"][0]["field"] == "file"
    assert answer.json()["detail"].startswith("line 2")
    assert published() == {}


def test_an_empty_file_cannot_prune_everything(editor):
    editor.write(A="1")

    assert upload(editor, "", prune=True).status_code == 400
    assert published() == {"A": "1"}


def test_a_repeated_upload_with_its_key_does_not_undo_a_later_edit(editor):
    headers = {"Idempotency-Key": "once"}
    upload(editor, "A=1", headers=headers)
    editor.write(A="2")

    assert upload(editor, "A=1", headers=headers).json()["revision"] == 1
    assert published() == {"A": "2"}


@pytest.mark.parametrize("format_name", formats.READERS)
def test_importing_an_export_changes_nothing_despite_templates_and_groups(
    layered, editor, format_name
):
    text = editor.get(f"{SHOP}/export/?as={format_name}").content.decode()

    assert actions(upload(editor, text, format=format_name, prune=True)) == {}


def test_a_value_that_replaces_a_secret_template_is_secret(layered, editor):
    answer = upload(editor, "URL=db://app:hunter2@db2")

    assert b"hunter2" not in answer.content
    assert reading.variable(editor.actor, "shop", "URL").secret


def test_an_export_has_resolved_values_and_is_audited(layered, editor):
    answer = editor.get(f"{SHOP}/export/?as=json&reason=Backup")

    assert answer.json() == {"HOST": "db1", "PASSWORD": "pa$$word", "URL": "db://app:pa$$word@db1"}
    assert answer["Cache-Control"] == "no-store"
    entry = AuditEntry.objects.get(action="variables.export", app_id="shop")
    assert (entry.actor, entry.keys, entry.reason) == ("ed", ["HOST", "PASSWORD", "URL"], "Backup")


def test_an_export_that_a_reader_would_get_wrong_has_a_warning(editor):
    editor.write(PASSWORD="it's `hunter2`")

    warnings = json.loads(editor.get(f"{SHOP}/export/?as=dotenv")["Hyac-Warnings"])

    assert "From dotenv, Node.js would misread PASSWORD. The format json holds it." in warnings
    assert "never source" in editor.get(f"{SHOP}/export/?as=docker")["Hyac-Warnings"]
    assert "Hyac-Warnings" not in editor.get(f"{SHOP}/export/?as=shell")


def test_a_refused_export_is_not_recorded_as_seen(editor, viewer):
    editor.write(CERT="a\nb")

    assert viewer.get(f"{SHOP}/export/").status_code == 403
    assert editor.get(f"{SHOP}/export/?as=docker").json()["errors"][0]["field"] == "CERT"
    assert not AuditEntry.objects.filter(action="variables.export").exists()


def test_a_repeated_upload_that_replaced_a_template_or_a_groups_value_gets_the_same_answer(
    root, group
):
    root.write("shared", A="1")
    root.write(URL=plain("db://${A}", template=True))

    answers = [upload(root, "A=2\nURL=x", headers={"Idempotency-Key": "once"}) for _ in range(2)]

    assert [answer.status_code for answer in answers] == [200, 200]
    assert answers[0].json()["changes"] == answers[1].json()["changes"]
