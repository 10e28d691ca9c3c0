from playwright.sync_api import expect

from envvars.webhooks import tasks
from tests.support.panel import log_in
from tests.support.waiting import wait_until


def test_a_webhook_is_added_tested_and_its_log_follows_live(page, server, owner, receiver):
    log_in(page, server, "olga", to="/admin/applications/shop/webhooks/")
    page.get_by_label("URL").fill(receiver.url)
    page.get_by_role("button", name="Add").click()
    expect(page.locator("main")).to_contain_text("whsec_")
    page.get_by_role("link", name="127.0.0.1").click()
    page.get_by_role("button", name="Send a test").click()
    expect(page.locator("#deliveries")).to_contain_text("pending")

    tasks.sweep()
    expect(page.locator("#deliveries")).to_contain_text("delivered")
    page.get_by_role("button", name="Redeliver").click()

    wait_until(lambda: tasks.sweep() or len(receiver.requests) == 2)
