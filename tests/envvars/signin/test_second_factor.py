from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
from allauth.mfa.models import Authenticator
from django.core.cache import cache
from django.core.management import call_command

from applications.actors import Actor
from envvars.backup import dump, fence, restore
from envvars.support.progress import Progress
from runtime_watcher.sealing import Key, Keyring
from tests.envvars.signin.visitor import audited, code_of
from tests.fixtures import PASSWORD

SHELL = Actor.system("manage.py", "command")

pytestmark = pytest.mark.usefixtures("changes_keyring")


@pytest.fixture
def enrolled(root, visitor):
    browser = visitor()
    browser.log_in()
    secret, recovery = browser.enrol()

    def gets_in(code, address="127.0.0.1"):
        other = visitor(address)
        other.log_in()
        other.give_code(code)
        return other.is_in

    return SimpleNamespace(browser=browser, secret=secret, recovery=recovery, gets_in=gets_in)


def test_the_password_alone_opens_nothing(enrolled, visitor):
    browser = visitor()
    asked = browser.log_in(next="/admin/applications/")
    assert asked["Location"] == "/admin/second-factor/authenticate/"
    assert not browser.is_in
    assert browser.get("/admin/").status_code == 302

    assert browser.give_code(code_of(enrolled.secret))["Location"] == "/admin/applications/"
    assert browser.is_in


def test_a_code_works_once_also_at_another_server(enrolled):
    code = code_of(enrolled.secret)
    assert enrolled.gets_in(code)
    cache.clear()
    assert not enrolled.gets_in(f"{code[:3]} {code[3:]}")
    assert not enrolled.gets_in(enrolled.browser.first_code)


def test_removing_a_lost_device_ends_its_login_even_after_a_new_one_is_set_up(enrolled, visitor):
    call_command("unlock", "root", "--remove-second-factor")
    new = visitor()
    new.log_in()
    new.enrol()

    assert (enrolled.browser.is_in, new.is_in) == (False, True)


def test_a_recovery_code_works_once_even_when_sent_at_once(enrolled):
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(enrolled.gets_in, [enrolled.recovery[0]] * 4)) == 1


def test_wrong_codes_lock_from_every_address_whatever_the_password_does(enrolled):
    assert not any(enrolled.gets_in("wrong", f"10.0.0.{n}") for n in range(5))
    assert not enrolled.gets_in(enrolled.recovery[0], "10.0.0.9")
    assert audited("login.lock") == [("login.lock", "root")]
    assert len(audited("second_factor.fail")) == 5

    call_command("unlock", "root")
    assert enrolled.gets_in(enrolled.recovery[0])


def test_wrong_codes_sent_at_once_get_no_more_tries(enrolled, visitor, settings):
    settings.AXES_FAILURE_LIMIT = 2
    browsers = [visitor(f"10.0.0.{n}") for n in range(6)]
    for browser in browsers:
        browser.log_in()
    with ThreadPoolExecutor(len(browsers)) as pool:
        list(pool.map(lambda browser: browser.give_code("wrong"), browsers))
    assert len(audited("second_factor.fail")) == 2


def test_recovery_codes_are_shown_once_and_secrets_are_sealed(enrolled):
    again = enrolled.browser.get("/admin/second-factor/recovery-codes/")
    assert enrolled.recovery[0] not in again.text
    stored = [row.data.get("secret") or row.data["seed"] for row in Authenticator.objects.all()]
    assert [text[:3] for text in stored] == ["v1:", "v1:"]


def test_turning_it_off_later_asks_for_the_password_and_is_audited(enrolled, monkeypatch):
    monkeypatch.setattr("envvars.signin.adapters._FRESH_SECONDS", 0)
    off = "/admin/second-factor/totp/deactivate/"
    asked = enrolled.browser.post(off)["Location"]
    assert Authenticator.objects.exists()

    assert "Confirm that it is you" in enrolled.browser.get(asked).text
    enrolled.browser.post(asked, {"password": PASSWORD})
    assert not Authenticator.objects.exists()
    assert enrolled.browser.is_in
    assert {action for action, _ in audited("second_factor.")} == {
        "second_factor.add",
        "second_factor.remove",
    }


def test_the_shell_can_remove_a_lost_one(enrolled, visitor):
    call_command("unlock", "root", "--remove-second-factor")
    assert visitor().log_in()["Location"] == "/admin/"
    assert len(audited("second_factor.remove")) == 1


def test_where_it_is_required_a_login_without_it_can_only_enrol(root, visitor, settings):
    settings.HYAC_REQUIRE_SECOND_FACTOR = True
    browser = visitor()
    browser.log_in()
    assert browser.get("/admin/")["Location"] == "/admin/second-factor/totp/activate/"
    assert browser.get("/api/v1/applications/").status_code == 403
    assert browser.get("/api/v1/applications/", HTTP_AUTHORIZATION="Bearer").status_code == 401
    assert browser.get("/admin/", HTTP_AUTHORIZATION="Bearer x").status_code == 302
    assert root.get("/api/v1/applications/").status_code == 200

    browser.enrol()
    assert browser.is_in


@pytest.mark.parametrize("required", [False, True])
def test_setting_it_up_ends_other_logins_by_password_alone(root, visitor, settings, required):
    settings.HYAC_REQUIRE_SECOND_FACTOR = required
    owner, other = visitor(), visitor("10.0.0.2")
    owner.log_in()
    other.log_in()
    owner.enrol()
    assert (owner.is_in, other.is_in) == (True, False)


def test_it_survives_a_rotation_of_the_keyring(enrolled, settings):
    new = Key.generate().export()
    settings.HYAC_KEYRING = f"{new},{settings.HYAC_KEYRING}"
    call_command("keyring", "rewrap")
    settings.HYAC_KEYRING = new
    assert enrolled.gets_in(code_of(enrolled.secret))
    assert enrolled.gets_in(enrolled.recovery[0])


def test_a_restore_brings_back_neither_an_old_device_nor_a_spent_code(enrolled, tmp_path):
    dump.backup(SHELL, tmp_path / "backup", Progress())
    enrolled.browser.post("/admin/second-factor/totp/deactivate/")
    secret, recovery = enrolled.browser.enrol()
    assert enrolled.gets_in(recovery[0])

    restore.restore(SHELL, tmp_path / "backup", Progress(), replace=True)

    codes = code_of(enrolled.secret), enrolled.recovery[0], recovery[0], code_of(secret)
    assert [enrolled.gets_in(code) for code in codes] == [False, False, False, True]


def test_a_code_during_a_restore_is_told_to_try_again(enrolled, visitor):
    browser = visitor()
    browser.raise_request_exception = False
    browser.log_in()
    fence.put_up()
    try:
        answer = browser.give_code(enrolled.recovery[0])
    finally:
        fence.take_down()
    assert answer.status_code == 503
    assert "restore" in answer.text
    assert enrolled.gets_in(enrolled.recovery[0])


def test_a_restore_elsewhere_reseals_it_under_that_keyring(enrolled, root, tmp_path, settings):
    dump.backup(SHELL, tmp_path / "backup", Progress())
    root.user.delete()
    old, settings.HYAC_KEYRING = Keyring.parse(settings.HYAC_KEYRING), Key.generate().export()
    restore.restore(SHELL, tmp_path / "backup", Progress(), replace=True, backup_keyring=old)
    assert enrolled.gets_in(code_of(enrolled.secret))
