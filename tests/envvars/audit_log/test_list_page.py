from datetime import UTC, datetime

from playwright.sync_api import expect

from applications import audit
from applications.models import AuditEntry
from envvars.values import reading


def test_log_is_filtered_and_notable_entries_stand_out(tab_of, shop, owner, editor):
    editor.write(TOKEN="x", OTHER="y")
    reading.reveal(editor.actor, "shop", ["TOKEN"])
    reading.reveal(editor.actor, "shop", ["OTHER"])
    reading.reveal(owner.actor, "shop", ["TOKEN"])
    audit.record(owner.actor, "review.override", shop, reason="Outage", notable=True)
    page = tab_of(owner, "/admin/audit/")
    expect(page.locator("tr.notable")).to_contain_text("Outage")

    page.get_by_label("Person").fill("ed")
    page.get_by_label("Application", exact=True).fill("shop")
    page.get_by_label("Key").fill("TOKEN")
    page.get_by_label("Action").select_option("variables.reveal")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.locator("tbody tr")).to_contain_text("TOKEN")


def test_times_and_days_are_those_of_the_browsers_zone(tab_of, root):
    late = datetime(2020, 3, 1, 23, 30, tzinfo=UTC)
    AuditEntry(action="test.happen", actor="ann", time=late).save()
    page = tab_of(root, "/admin/", timezone_id="Asia/Tokyo")
    page.goto("/admin/audit/?since=2020-03-02&until=2020-03-02")
    expect(page.locator("tbody time")).to_have_text(["2 Mar 2020, 08:30 JST"])
    page.goto("/admin/audit/?until=2020-03-01")
    expect(page.get_by_text("No entry matches")).to_be_visible()


def test_bad_date_shows_its_error_and_no_entries(client_of, root):
    shown = client_of(root).get("/admin/audit/?until=9999-12-31&person=root").text
    assert 'id="id_until_error"' in shown
    assert "<tbody>" not in shown
