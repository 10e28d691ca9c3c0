import csv

from playwright.sync_api import expect

from tests.support.panel import log_in


def test_the_log_is_downloaded_with_the_filter_as_it_is_typed(page, server, root, editor):
    editor.write(A="1")
    root.write(A="2")
    log_in(page, server, to="/admin/audit/")
    page.goto(f"{server.url}/admin/audit/?key=A")
    page.get_by_label("Person").fill("ed")

    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()

    lines = download.value.path().read_text("utf-8-sig").splitlines()
    assert [(row["actor"], row["keys"]) for row in csv.DictReader(lines)] == [("ed", "A")]

    page.goto(f"{server.url}/admin/people/{editor.user.pk}/")
    page.get_by_role("link", name="Audit log").click()
    actions = page.locator("tbody td:nth-child(3)")
    expect(actions).to_have_text(["variables.change", "role.grant", "token.create"])
    expect(page.locator("tbody td:last-child").last).to_have_text("panel")
