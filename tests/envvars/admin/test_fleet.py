"""The pages of envvars/fleet."""

from dataclasses import replace
from unittest import mock

import pytest
from playwright.sync_api import expect

from envvars.fleet import store
from envvars.values.changes import ChangeSet
from envvars.writing import lifecycle
from envvars.writing.commit import commit
from runtime_watcher.protocol.reports import InstanceReport
from tests.fixtures import plain, snapshot
from tests.support.panel import publish
from tests.support.reports import take_reports

SHOP = "/admin/applications/shop/"


@pytest.fixture
def report(shop):
    def send(host, revision, **fields):
        instance = InstanceReport(host, host, host, 7, shop.head.epoch, revision, age=600)
        take_reports(shop, [replace(instance, **fields)])

    return send


def test_page_follows_a_revision_as_it_lands(tab_of, editor, report):
    editor.write(POOL=plain("5"))
    page = tab_of(editor)
    page.get_by_label("Value of POOL").fill("9")
    report("web-1", 1)
    report("web-2", 1)
    publish(page)
    delivery = page.locator("#delivery")
    expect(delivery).to_contain_text("0 of 2 instances have revision 2")

    report("web-1", 2, restart_needed=["POOL"])
    expect(delivery).to_contain_text("1 of 2 instances has revision 2")
    expect(delivery.locator("dt")).to_have_text(["1 behind", "1 needs a restart"])
    expect(delivery.locator("dd")).to_contain_text(["web-2", "POOL"])

    report("web-2", 2)
    expect(delivery).to_contain_text("2 of 2 instances have revision 2")


def test_page_says_where_a_stale_key_was_read_and_when_there_is_a_later_revision(
    tab_of, editor, report
):
    editor.write(POOL=plain("5"))
    stale = {"effect_keys": ["POOL"], "read_at": {"POOL": "<b>.py:7"}, "effect_cause": "read once"}
    report("web-1", 1, effect="stale", **stale)
    page = tab_of(editor, f"{SHOP}instances/")
    expect(page.get_by_role("row", name="web-1")).to_contain_text("POOL (read at <b>.py:7)")
    expect(page.locator("#instances .banner")).to_contain_text("--on-change auto")

    page.goto(page.url.replace("instances/", "?published=1"))
    delivery = page.locator("#delivery")
    expect(delivery.locator("dd")).to_contain_text("read once: POOL (read at <b>.py:7)")
    report("web-1", 1, effect="in_use")
    expect(delivery).to_contain_text("Every instance uses it")
    editor.write(POOL="6")
    expect(delivery).to_contain_text("There is a later one: revision 2")
    expect(delivery).not_to_contain_text("in use")


def test_archiving_warns_of_live_instances_and_can_be_undone(tab_of, owner, report):
    page = tab_of(owner, f"{SHOP}settings/")
    report("web-1", 0)
    page.get_by_role("link", name="Archive").click()
    expect(page.locator("form .banner")).to_contain_text("1 instance is live")
    page.get_by_role("button", name="Archive").click()
    expect(page.get_by_text("It cannot be changed")).to_be_visible()
    expect(page.get_by_role("button", name="Add variable")).to_have_count(0)
    assert snapshot() is None

    page.get_by_role("link", name="Restore").click()
    expect(page.get_by_role("button", name="Restore")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("get no more changes")
    page.get_by_role("button", name="Restore").click()
    expect(page.get_by_role("button", name="Add variable")).to_be_visible()
    assert snapshot() is not None


def test_instances_in_trouble_come_first_and_reach_the_home_page(
    client_of, editor, stranger, report
):
    editor.write(POOL="5")
    report("a-fine", 1, labels={"region": "eu"})
    report("b-behind", 0)
    report("c-stale", 1, restart_needed=["POOL"])
    report("d-dead", 1, state="crashed")
    client = client_of(editor)

    def standings(query=""):
        return [row[0].label for row in client.get(f"{SHOP}instances/{query}").context["page"]]

    assert standings() == ["crashed", "behind", "needs a restart", "current"]
    assert standings("?q=region=eu") == ["current"]
    home = client.get("/admin/").text
    assert "1 instance is behind" in home
    assert "1 instance needs a restart" in home
    assert "3 live" in client.get("/admin/applications/").text
    assert "instance" not in client_of(stranger).get("/admin/").text


def test_groups_revision_counts_the_instances_of_attached_applications(client_of, root, report):
    lifecycle.create(root.actor, "common", kind="group")
    commit(root.actor, "shop", ChangeSet(attach=("common",)))
    root.write("common", A="1")
    report("web-1", 2)
    report("web-2", 1)
    shown = client_of(root).get("/admin/applications/common/?published=1").text
    assert "1 of 2 instances" in shown


def test_pages_say_unknown_and_never_none_while_redis_is_away(
    client_of, owner, report, monkeypatch
):
    owner.write(A="1")
    report("web-1", 1)
    away = store.FleetUnavailable("Redis is away.")
    monkeypatch.setattr(store, "read", mock.Mock(side_effect=away))
    client = client_of(owner)
    for path in "/admin/", f"{SHOP}instances/", f"{SHOP}?published=1":
        assert "Redis is away." in client.get(path).text, path
    assert "Unknown" in client.get("/admin/applications/").text
    assert "is not known at the moment" in client.get(f"{SHOP}settings/archive/").text
