import pytest
from django import forms

from applications.errors import Invalid
from applications.models import Application, AuditEntry
from envvars.models import Revision
from envvars.values.changes import ChangeSet
from envvars.web.panel import registry
from envvars.web.panel.forms import Form, LocalTimeField
from envvars.writing import lifecycle
from envvars.writing.commit import commit
from tests.fixtures import plain, published
from tests.support.panel import draft, hidden_fields

SHOP = "/admin/applications/shop"


def test_review_holds_no_secret_and_submitting_it_twice_makes_one_revision(client_of, editor):
    client = client_of(editor)
    shown = draft(client, TOKEN="typed-secret")
    assert "typed-secret" not in shown.text

    answers = [client.post(f"{SHOP}/publish/", hidden_fields(shown)) for _ in range(2)]

    assert [answer.url for answer in answers] == [f"{SHOP}/?published=1"] * 2
    assert Revision.objects.count() == 1
    assert published() == {"TOKEN": "typed-secret"}


def test_change_made_during_the_review_is_a_conflict(client_of, editor, owner):
    editor.write(LEVEL=plain("info"))
    client = client_of(editor)
    fields = hidden_fields(draft(client, LEVEL="debug"))
    owner.write(LEVEL="warning")
    answer = client.post(f"{SHOP}/publish/", fields | {"reason": "My reason"})
    assert answer.status_code == 409
    assert hidden_fields(answer)["reason"] == "My reason"
    assert published() == {"LEVEL": "warning"}


def test_review_cannot_be_submitted_by_another_person(client_of, editor, owner):
    fields = hidden_fields(draft(client_of(editor), A="1"))
    assert client_of(owner).post(f"{SHOP}/publish/", fields).status_code == 400
    assert published() == {}


def test_refused_reason_comes_back_with_the_review(client_of, editor):
    client = client_of(editor)
    fields = hidden_fields(draft(client, A="1"))
    answer = client.post(f"{SHOP}/publish/", fields | {"reason": "why " * 300})
    assert answer.status_code == 400
    assert "why " * 299 in answer.text
    assert client.post(f"{SHOP}/publish/", hidden_fields(answer)).status_code == 302


@pytest.mark.parametrize(
    "text", ["", "[", "[" * 100_000, "[]", '{"set": {"A": 1}}', '{"x": 1}'], ids=len
)
def test_malformed_draft_is_refused(client_of, editor, text):
    assert client_of(editor).post(f"{SHOP}/draft/", {"draft": text}).status_code == 400


def test_stray_line_break_is_pointed_out_but_a_certificates_last_is_not(client_of, editor):
    shown = draft(client_of(editor), TOKEN="abc\n", PEM="a\nb\n").text
    assert "The value of TOKEN starts or ends" in shown
    assert "The value of PEM" not in shown


def test_protected_application_makes_a_proposal_unless_an_owner_overrides(client_of, editor, owner):
    Application.objects.update(protected=True)
    as_editor, as_owner = client_of(editor), client_of(owner)
    shown = draft(as_editor, A="1")
    assert "This becomes a proposal" in shown.text
    assert 'name="override"' not in shown.text
    assert as_editor.post(f"{SHOP}/publish/", hidden_fields(shown)).status_code == 302
    assert published() == {}

    fields = hidden_fields(draft(as_owner, B="2")) | {"override": "on"}
    assert as_owner.post(f"{SHOP}/publish/", fields).status_code == 400
    as_owner.post(f"{SHOP}/publish/", fields | {"reason": "Outage"})
    assert published() == {"B": "2"}
    assert AuditEntry.objects.get(notable=True).reason == "Outage"


def test_groups_review_names_the_applications_that_it_reaches(client_of, root, shop):
    lifecycle.create(root.actor, "common", kind="group")
    commit(root.actor, "shop", ChangeSet(attach=("common",)))
    client, common = client_of(root), "/admin/applications/common"
    shown = draft(client, common, A="1")
    assert "Reaches 1 application" in shown.text
    landed = client.post(f"{common}/publish/", hidden_fields(shown), follow=True)
    assert "Published revision 1" in landed.text
    assert published() == {"A": "1"}


def test_another_way_gets_the_change_set_and_a_time_in_the_operators_zone(
    client_of, editor, monkeypatch
):
    class Later(Form):
        at = LocalTimeField()
        room = forms.IntegerField()

    calls = []

    def later(publication, fields):
        if not fields["room"]:
            raise Invalid({"room": "there is none"})
        calls.append((publication.change_set, fields["at"]))
        return "Noted.", "/admin/"

    monkeypatch.setattr(
        registry,
        "PUBLISH_METHODS",
        [registry.PublishMethod("later", "Later", "", "Go", Later, later)],
    )
    client = client_of(editor)
    client.cookies["hyac_zone"] = "Asia/Tokyo"
    fields = hidden_fields(draft(client, A="1"))
    fields |= {"publish_by": "later", "later-at": "2040-01-01T09:00", "reason": "Launch"}

    refused = client.post(f"{SHOP}/publish/", fields | {"later-room": "0"})
    assert "There is none." in refused.text
    assert 'value="2040-01-01T09:00"' in refused.text
    assert client.post(f"{SHOP}/publish/", fields | {"later-room": "1"}).url == "/admin/"

    [(change_set, at)] = calls
    assert (change_set.set["A"].value, change_set.reason) == ("1", "Launch")
    assert at.isoformat() == "2040-01-01T09:00:00+09:00"
    assert published() == {}
