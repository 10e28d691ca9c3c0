import pytest

from applications.models import AuditEntry, Token
from envvars.models import Revision, Variable
from runtime_watcher.sealing import Key
from tests.fixtures import SHOP, published, snapshot

ALL = "/api/v1/applications/"


def test_a_new_application_is_published_empty(root):
    answer = root.post(ALL, {"app_id": "mail", "name": "Mail"})

    assert (answer.status_code, answer.json()["revision"]) == (201, 0)
    assert published("mail") == {}


def test_an_id_is_made_up_when_absent(root):
    app_id = root.post(ALL, {"name": "Mail"}).json()["app_id"]

    assert root.get(f"{ALL}{app_id}/").json()["name"] == "Mail"


@pytest.mark.parametrize("app_id", ["a b", "../x", "é", "x" * 65, "$where"])
def test_a_bad_id_is_refused_by_field(root, app_id):
    answer = root.post(ALL, {"app_id": app_id})

    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (400, "app_id")


def test_a_taken_id_is_a_conflict(root, shop):
    assert root.post(ALL, {"app_id": "shop"}).status_code == 409


def test_someone_with_no_role_cannot_tell_that_it_exists(stranger):
    real, imagined = stranger.get(f"{SHOP}/"), stranger.get(f"{ALL}nothing/")

    assert (real.status_code, real.json()) == (404, imagined.json())
    assert stranger.get(ALL).json() == {"results": [], "next": None}
    assert stranger.post(ALL, {"app_id": "shop"}).status_code == 403


def test_the_list_is_paged_and_filtered(root):
    for app_id, kind in ("a.1", "application"), ("ab1", "application"), ("g", "group"):
        root.post(ALL, {"app_id": app_id, "kind": kind})

    def ids(page):
        return [row["app_id"] for row in page["results"]]

    first = root.get(f"{ALL}?limit=1").json()
    assert ids(first) + ids(root.get(first["next"]).json()) == ["a.1", "ab1"]
    assert ids(root.get(f"{ALL}?search=A.").json()) == ["a.1"]
    assert ids(root.get(f"{ALL}?kind=group").json()) == ["g"]


def test_describing_cannot_change_the_id(owner):
    assert owner.patch(f"{SHOP}/", {"app_id": "other"}).status_code == 400
    owner.patch(f"{SHOP}/", {"name": "$name", "stage": "production"})

    shown = owner.get(f"{SHOP}/").json()
    assert (shown["name"], shown["stage"]) == ("$name", "production")


def test_archiving_stops_writes_and_tokens_until_it_is_restored(owner, app_token):
    owner.write(A="1")
    container = app_token("read")

    owner.post(f"{SHOP}/archive/")
    assert snapshot() is None
    assert owner.post(f"{SHOP}/changes/", {"set": {"A": "2"}}).status_code == 409
    assert container.get(f"{SHOP}/variables/").status_code == 404
    assert owner.get(ALL).json()["results"] == []

    owner.post(f"{SHOP}/restore/")
    assert published() == {"A": "1"}
    assert container.get(f"{SHOP}/variables/").status_code == 200


def test_deleting_erases_the_values_and_keeps_the_audit(owner, app_token):
    owner.write(A="1")
    app_token("read")

    assert owner.delete(f"{SHOP}/?reason=closed").status_code == 204

    assert snapshot() is None
    assert Variable.objects.count() == Revision.objects.count() == 0
    assert not Token.objects.filter(scope="read").exists()
    kept = set(AuditEntry.objects.filter(app_id="shop").values_list("action", flat=True))
    assert {"variables.change", "application.delete"} <= kept


def test_a_new_application_with_an_old_id_inherits_nothing(root, owner, person):
    owner.write(A="1")
    old_epoch = snapshot().epoch
    owner.delete(f"{SHOP}/")
    root.post(ALL, {"app_id": "shop"})

    seen = person("newcomer", shop="owner").get("/api/v1/audit/?action=variables.change").json()
    assert (published(), seen["results"]) == ({}, [])
    assert snapshot().epoch != old_epoch


def test_an_owner_gets_the_key_and_that_is_audited(owner, editor):
    assert editor.post(f"{SHOP}/key/reveal/").status_code == 403

    key = Key.parse(owner.post(f"{SHOP}/key/reveal/").json()["app_key"])

    assert AuditEntry.objects.get(action="key.reveal").detail == {"key_id": key.id}
