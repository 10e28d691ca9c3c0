from playwright.sync_api import expect

from tests.fixtures import published
from tests.support.panel import log_in, review_file


def test_one_person_proposes_and_another_finds_reveals_and_approves(
    new_page, server, owner, editor
):
    olga = log_in(new_page(), server, "olga", to="/admin/applications/shop/proposals/")
    olga.get_by_role("button", name="Require review").click()
    expect(olga.locator("main")).to_contain_text("Review is on")
    ed = log_in(new_page(), server, "ed")
    review_file(ed, server, "PASSWORD=hunter2")
    ed.get_by_role("button", name="Propose").click()
    ed.wait_for_url("**/proposals/")
    assert published() == {}

    olga.goto(f"{server.url}/admin/")
    olga.get_by_role("link", name="ed proposed a change").click()
    expect(olga.locator(".diff")).to_contain_text("PASSWORD")
    assert "hunter2" not in olga.content()
    olga.get_by_role("button", name="Reveal the proposed values").click()
    expect(olga.locator("main")).to_contain_text("hunter2")
    olga.get_by_role("button", name="Approve").click()

    expect(olga.locator("main")).to_contain_text("It is approved.")
    assert published() == {"PASSWORD": "hunter2"}
