from django.core.management import call_command
from playwright.sync_api import expect

from applications import people
from applications.models import User
from envvars.signin.devices import device_of
from tests.envvars.signin.visitor import audited, code_of


def test_a_superuser_sees_and_clears_a_lockout_and_a_lost_second_factor(
    tab_of, root, viewer, visitor, settings
):
    settings.HYAC_RATE_LIMIT_FAILURES = "off"
    lost, guesser = visitor(), visitor()
    lost.log_in("vic")
    lost.enrol()
    guesser.log_in("vic")
    for _ in range(5):
        guesser.give_code("000000")
        visitor("10.0.0.7").log_in("vic", "wrong")

    page = tab_of(root, f"/admin/people/{viewer.user.pk}/password/")
    card = page.get_by_role("region", name="Signing in")
    expect(card).to_contain_text("Too many wrong passwords from 10.0.0.7.")
    expect(card).to_contain_text("Too many wrong codes")
    card.get_by_role("button", name="Unlock").click()
    expect(card).not_to_contain_text("Locked out")
    card.get_by_role("button", name="Remove").click()
    page.get_by_role("dialog").get_by_role("button", name="Remove").click()
    expect(card).to_contain_text("No second factor")

    back = visitor("10.0.0.7")
    back.log_in("vic")
    assert (back.is_in, lost.is_in) == (True, False)
    assert audited("login.unlock") == [("login.unlock", "root")]
    assert audited("second_factor.remove") == [("second_factor.remove", "root")]


def test_that_page_removes_neither_ones_own_factor_nor_a_newer_one(root, viewer, visitor):
    mine, theirs = visitor(), visitor()
    for browser, name in (mine, "root"), (theirs, "vic"):
        browser.log_in(name)
        browser.enrol()
    mine.post(f"/admin/people/{root.user.pk}/unlock/", {"device": device_of(root.user)})
    mine.post(f"/admin/people/{viewer.user.pk}/unlock/", {"device": "an earlier one"})
    assert device_of(root.user)
    assert device_of(viewer.user)


def test_a_scanned_secret_outlasts_a_reload_but_not_its_removal(root, visitor):
    browser, page = visitor(), "/admin/second-factor/totp/activate/"
    browser.log_in()
    scanned = browser.get(page).context["form"].secret
    assert scanned in browser.get(page).text
    assert browser.post(page, {"code": code_of(scanned, 0)}).status_code == 302

    browser.post("/admin/second-factor/totp/deactivate/")
    assert browser.get(page).context["form"].secret != scanned


def test_a_password_prompt_that_was_left_open_does_not_reopen_an_account(root, viewer, monkeypatch):
    def answer_late(_prompt):
        people.update(root.actor, viewer.user.pk, is_active=False)
        return "set from the shell"

    monkeypatch.setattr("getpass.getpass", answer_late)
    call_command("changepassword", "vic")
    assert not User.objects.get(username="vic").is_active
