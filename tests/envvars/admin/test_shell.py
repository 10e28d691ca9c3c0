from playwright.sync_api import expect

from tests.support.panel import log_in


def test_login_leads_to_the_page_that_was_asked_for(page, server, shop):
    log_in(page, server, to="/admin/applications/shop/")
    expect(page.get_by_role("heading", level=1)).to_have_text("Shop")
