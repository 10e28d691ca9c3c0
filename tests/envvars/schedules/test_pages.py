from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from envvars.models import Schedule
from tests.support.panel import log_in, review_file


def test_a_time_is_typed_and_shown_in_the_operators_zone(new_page, server, editor):
    page = log_in(new_page(timezone_id="Asia/Tokyo"), server, "ed")
    day = (datetime.now(UTC) + timedelta(days=2)).date()
    review_file(page, server, "BANNER=sale")
    page.get_by_label("Later, or for a while").check()
    page.get_by_label("Undo after").fill("1h30m")
    page.get_by_label("Apply at").fill("2001-01-01T09:00")
    page.get_by_role("button", name="Schedule").click()
    expect(page.get_by_role("alert")).to_contain_text("in the past")

    page.get_by_label("Apply at").fill(f"{day}T09:00")
    page.get_by_role("button", name="Schedule").click()

    expect(page.get_by_role("heading", level=3)).to_contain_text("10:30")
    assert Schedule.objects.get().at == datetime.fromisoformat(f"{day}T00:00Z")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("main")).to_contain_text("Cancelled by ed")
