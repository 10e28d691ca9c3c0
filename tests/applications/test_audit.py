import pytest
from django.contrib.auth import authenticate
from django.test import Client, RequestFactory

from applications.models import AuditEntry
from applications.models.append_only import AppendOnlyError
from envvars.writing import lifecycle


def found(caller, **query):
    rows = caller.get("/api/v1/audit/", query).json()["results"]
    return [(row["person"], row["action"], row["app_id"]) for row in rows]


@pytest.mark.parametrize(
    "edit",
    [
        lambda entry: entry.save(),
        lambda entry: entry.delete(),
        lambda entry: AuditEntry.objects.update(actor="somebody"),
        lambda entry: AuditEntry.objects.all().delete(),
    ],
)
def test_nobody_can_edit_an_entry(shop, edit):
    with pytest.raises(AppendOnlyError):
        edit(AuditEntry.objects.first())


def test_an_entry_outlives_its_user(root, editor):
    editor.write(A="1")

    editor.user.delete()

    assert found(root, action="variables.change") == [("ed", "variables.change", "shop")]


def test_entries_are_filtered_by_person_application_key_and_date(root, editor):
    lifecycle.create(root.actor, "other")
    editor.write(A="1", B="1")
    root.write("other", B="1")
    by_ed, by_root = ("ed", "variables.change", "shop"), ("root", "variables.change", "other")

    assert found(root, key="B") == [by_root, by_ed]
    assert found(root, key="A") == found(root, key="B", person="ed") == [by_ed]
    assert found(root, key="B", app_id="other") == [by_root]
    assert found(root, until="2001-01-01T00:00Z") == found(root, key="$keys") == []


def test_a_person_sees_their_applications_and_their_own_account(root, viewer):
    lifecycle.create(root.actor, "other")

    seen = found(viewer)

    assert {(person, app_id) for person, _, app_id in seen} == {("root", "shop"), ("vic", "")}


def test_logins_are_audited_without_what_was_typed_for_an_unknown_name(root):
    Client().force_login(root.user, backend="django.contrib.auth.backends.ModelBackend")
    for username in "root", "hunter2":
        authenticate(RequestFactory().post("/"), username=username, password="wrong")

    entries = AuditEntry.objects.filter(action__startswith="login.")
    assert sorted((entry.action, entry.actor) for entry in entries) == [
        ("login.fail", "root"),
        ("login.fail", "unknown"),
        ("login.succeed", "root"),
    ]
