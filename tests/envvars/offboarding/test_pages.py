from playwright.sync_api import expect

from tests.support.panel import log_in


def test_offboarding_shows_what_will_end_and_logs_the_person_out(
    new_page, server, owner, app_token
):
    owner.write(DB_PASSWORD="hunter2")
    app_token("read", maker=owner)
    hers = log_in(new_page(), server, "olga")
    page = log_in(new_page(), server, to="/admin/offboarding/olga/")
    expect(page.locator("main")).to_contain_text("Containers may use 1 of these tokens")

    page.get_by_role("button", name="Offboard olga").click()
    page.get_by_role("dialog").locator("button.primary").click()

    expect(page.locator("main")).to_contain_text("No access is left")
    expect(page.get_by_role("row", name="DB_PASSWORD")).to_be_visible()
    hers.reload()
    expect(hers.locator("[name=password]")).to_be_visible()
