from playwright.sync_api import expect

from applications.models import User
from tests.fixtures import PASSWORD
from tests.support.panel import log_in

NEW_PASSWORD = "another long phrase"


def test_superuser_adds_a_person_who_can_then_log_in(tab_of, root, new_page, server):
    page = tab_of(root, "/admin/people/")
    page.get_by_role("link", name="Add a person").click()
    page.get_by_label("Username").fill("ann")
    page.get_by_label("First password").fill(NEW_PASSWORD)
    page.get_by_label("May create applications").check()
    page.get_by_role("button", name="Add person").click()
    expect(page.get_by_text("Added ann.")).to_be_visible()

    theirs = log_in(new_page(), server, "ann", NEW_PASSWORD)
    expect(theirs.get_by_role("link", name="Create an application")).to_be_visible()
    expect(theirs.get_by_role("link", name="People")).to_have_count(0)


def test_closing_an_account_ends_its_login_and_its_personal_token(client_of, root, viewer):
    theirs = client_of(viewer)
    client_of(root).post(f"/admin/people/{viewer.user.pk}/", {"reason": "Left"})
    assert theirs.get("/admin/").status_code == 302
    assert viewer.get("/api/v1/applications/").status_code == 401


def test_changing_ones_password_keeps_this_login_and_ends_the_others(client_of, viewer):
    here, elsewhere = client_of(viewer), client_of(viewer)
    fields = {"current": PASSWORD, "password": NEW_PASSWORD, "again": NEW_PASSWORD}
    for slip in {"again": "different"}, {"current": "wrong"}:
        refused = here.post("/admin/account/password/", fields | slip)
        assert refused.status_code == 400
        assert NEW_PASSWORD not in refused.text

    here.post("/admin/account/password/", fields)
    assert User.objects.get(username="vic").check_password(NEW_PASSWORD)
    assert [client.get("/admin/").status_code for client in (here, elsewhere)] == [200, 302]
