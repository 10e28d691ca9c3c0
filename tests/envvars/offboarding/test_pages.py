from datetime import timedelta

from django.utils import timezone
from playwright.sync_api import expect

from tests.fixtures import SHOP
from tests.support.panel import log_in


def test_offboarding_shows_what_will_end_and_logs_the_person_out(
    new_page, server, owner, app_token
):
    owner.write(DB_PASSWORD="hunter2")
    app_token("read", maker=owner)
    later = {"set": {"SALE": "on"}, "at": timezone.now() + timedelta(days=1)}
    assert owner.post(f"{SHOP}/schedules/", later).status_code == 201
    hers = log_in(new_page(), server, "olga")
    page = log_in(new_page(), server, to="/admin/offboarding/olga/")
    expect(page.locator("main")).to_contain_text("Containers may use 1 of these tokens")
    expect(page.get_by_role("region", name="Waiting changes")).to_contain_text("in shop: SALE")

    page.get_by_role("button", name="Offboard olga").click()
    page.get_by_role("dialog").locator("button.primary").click()

    expect(page.locator("main")).to_contain_text("No access is left")
    expect(page.get_by_role("row", name="DB_PASSWORD")).to_be_visible()
    hers.reload()
    expect(hers.locator("[name=password]")).to_be_visible()
