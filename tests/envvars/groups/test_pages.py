from playwright.sync_api import expect

from envvars.writing import lifecycle
from tests.fixtures import published
from tests.support.panel import log_in, review_file


def test_a_group_is_attached_and_its_change_names_the_application_first(page, server, root, shop):
    lifecycle.create(root.actor, "shared", kind="group")
    root.write("shared", PASSWORD="one")
    log_in(page, server, to="/admin/applications/shop/groups/")
    page.get_by_role("button", name="Attach").click()
    expect(page.locator("#review")).to_contain_text("PASSWORD")
    page.get_by_role("button", name="Attach").click()
    expect(page.get_by_role("row", name="shared")).to_contain_text("PASSWORD")

    review_file(page, server, "PASSWORD=two", "shared")
    expect(page.locator("#review")).to_contain_text("Reaches 1 application")
    page.get_by_role("button", name="Publish").click()
    page.wait_for_url("**/?published=2")

    assert published() == {"PASSWORD": "two"}
