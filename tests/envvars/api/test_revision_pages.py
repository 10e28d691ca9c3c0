import pytest
from django.db import connection

from applications.models import AuditEntry
from envvars.reviews.protection import set_protection
from envvars.values import history
from tests.fixtures import SHOP


def pages(caller, url):
    while url:
        page = caller.get(url).json()
        yield [(each["number"], len(each["changes"])) for each in page["results"]]
        url = page["next"]


@pytest.mark.parametrize("query", ["", "?limit=100"])
def test_large_revisions_make_short_pages_that_miss_nothing(editor, monkeypatch, query):
    monkeypatch.setattr(history, "PAGE_BYTES", 6000)
    for value, count in enumerate([10, 10, 10, 100, 1]):
        editor.write(**{f"K{n}": str(value) for n in range(count)})

    found = list(pages(editor, f"{SHOP}/revisions/{query}"))

    assert found[:2] == [[(5, 1)], [(4, 100)]]
    assert [row for page in found[2:] for row in page] == [(3, 10), (2, 10), (1, 10)]
    assert [*pages(editor, f"{SHOP}/revisions/?key=K0")] == [[(n, 1) for n in (5, 4, 3, 2, 1)]]


def test_revisions_that_miss_the_page_stay_in_mongodb(editor, monkeypatch, cleanup):
    monkeypatch.setattr(history, "PAGE_BYTES", 6000)
    editor.write(**dict.fromkeys("ABCD", "x" * 50_000))
    editor.write(E="1")
    database = connection.database
    cleanup.callback(database.system.profile.drop)
    cleanup.callback(database.command, "profile", 0)
    database.command("profile", 2)

    assert next(pages(editor, f"{SHOP}/revisions/")) == [(2, 1)]

    database.command("profile", 0)
    queries = list(database.system.profile.find({"ns": f"{database.name}.hyac_revisions"}))
    assert 0 < sum(query["responseLength"] for query in queries) < 20_000
    assert not [query for query in queries if query.get("hasSortStage")]


@pytest.mark.parametrize(
    ("action", "target", "words"), [("rollback", 1, "Rolls back to"), ("revert", 2, "Reverts")]
)
def test_an_undoing_keeps_its_target_beside_a_reason_and_through_review(
    editor, owner, client_of, action, target, words
):
    editor.write(A="1")
    editor.write(A="2")
    set_protection(owner.actor, "shop", True)

    asked = editor.post(f"{SHOP}/revisions/{target}/{action}/", {"reason": "Broken"}).json()
    owner.post(f"{SHOP}/proposals/{asked['proposal']}/approve/")

    assert [r["target"] for r in editor.get(f"{SHOP}/revisions/").json()["results"]] == [
        target,
        None,
        None,
    ]
    assert AuditEntry.objects.get(action="variables.change", revision=3).detail["target"] == target
    page = client_of(editor).get("/admin/applications/shop/history/").text
    assert f"{words} <a" in page
    assert f">revision {target}</a>" in page
