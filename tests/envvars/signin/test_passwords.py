from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from django.db import connection
from django.utils import timezone

from applications.models import AuditEntry, User
from envvars.signin.tasks import forget_expired_sessions
from tests.envvars.signin.visitor import audited
from tests.fixtures import PASSWORD


def fail(browser, times, username="root"):
    return [browser.log_in(username, "wrong").status_code for _ in range(times)]


def test_the_panel_leads_to_one_form_and_back_to_where_one_was_going(root, visitor):
    browser = visitor()
    page = browser.get("/admin/applications/", follow=True)
    assert page.text.count('method="post"') == 1

    assert browser.log_in(next=page.context["next"])["Location"] == "/admin/applications/"
    assert browser.is_in
    browser.post("/admin/logout/")
    assert not browser.is_in
    assert audited("login.") == [("login.succeed", "root"), ("login.end", "root")]


def test_a_login_never_leads_to_another_site(root, visitor):
    assert visitor().log_in(next="https://example.com/")["Location"] == "/admin/"


@pytest.mark.parametrize("flag", ["is_active", "is_staff"])
def test_a_closed_account_cannot_log_in(root, visitor, flag):
    User.objects.update(**{flag: False})
    browser = visitor()
    assert "password is wrong" in browser.log_in().text
    assert not browser.is_in


@pytest.mark.parametrize("path", ["/admin/signup/", "/accounts/signup/", "/admin/oidc/signup/"])
def test_there_is_nowhere_to_sign_up(visitor, path):
    assert visitor().get(path).status_code == 404


def test_five_failures_lock_that_name_at_that_address_for_a_while(root, person, visitor):
    person("ann")
    here = visitor("10.0.0.1")
    assert fail(here, 5) == [200, 200, 200, 200, 429]
    assert "Try again in 15 minutes" in here.log_in().text
    assert not here.is_in
    assert audited("login.lock") == [("login.lock", "root")]

    assert visitor("10.0.0.2").log_in().status_code == 302
    assert visitor("10.0.0.1").log_in("ann").status_code == 302
    assert root.get("/api/v1/applications/").status_code == 200

    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert here.log_in().status_code == 302


@pytest.mark.parametrize("page", ["/admin/account/password/", "/admin/login/again/"])
def test_a_login_cannot_be_used_to_guess_its_password(root, visitor, settings, page):
    settings.AXES_FAILURE_LIMIT = 2
    browser = visitor()
    browser.log_in()

    def is_accepted(guess):
        change = {"current": guess, "password": "a brand new one", "again": "a brand new one"}
        form = change if "account" in page else {"password": guess}
        return browser.post(page, form).status_code == 302

    assert [is_accepted(guess) for guess in ("wrong", "wrong", PASSWORD)] == [False] * 3
    assert audited("login.lock") == [("login.lock", "root")]
    call_command("unlock", "root")
    assert is_accepted(PASSWORD)


def test_a_lockout_does_not_tell_whether_the_name_exists(root, visitor):
    assert fail(visitor(), 6, "nobody") == fail(visitor(), 6, "root")


def test_a_success_starts_the_count_again(root, visitor):
    fail(visitor(), 4)
    visitor().log_in()
    assert fail(visitor(), 4) == [200] * 4


def test_unlock_lifts_a_lockout(root, visitor):
    fail(visitor(), 5)
    call_command("unlock", "root")
    assert visitor().log_in().status_code == 302
    with pytest.raises(CommandError, match="Nobody has"):
        call_command("unlock", "nobody")


def test_a_password_or_a_superuser_from_the_shell_is_audited(root, visitor, monkeypatch):
    monkeypatch.setattr("getpass.getpass", lambda prompt: "set from the shell")
    call_command("changepassword", "root")
    call_command("createsuperuser", "--noinput", "--username", "sue", "--email", "s@example.com")

    assert visitor().log_in(password="set from the shell").status_code == 302
    entries = AuditEntry.objects.filter(origin="command").order_by("time")
    assert [entry.detail["to"] for entry in entries] == ["root", "sue"]


def test_trying_many_names_from_one_address_is_limited(root, visitor, settings):
    settings.HYAC_RATE_LIMIT_FAILURES = "3/h"
    for name in "abc":
        fail(visitor(), 1, name)
    refused = visitor().log_in()
    assert (refused.status_code, "Retry-After" in refused) == (429, True)
    assert visitor("10.0.0.2").log_in().status_code == 302


def test_nothing_typed_and_no_cookie_is_kept_or_logged(root, visitor, caplog):
    browser = visitor()
    for _ in range(6):
        browser.log_in("password-in-the-name-box", "a mistyped password")
    browser.log_in()
    live = connection.database
    kept = caplog.text + str([list(live[name].find()) for name in live.list_collection_names()])

    cookie = browser.session.session_key
    for typed in "password-in-the-name-box", "a mistyped password", PASSWORD, cookie:
        assert typed not in kept
    assert root.user.pk.hex not in Session.objects.get().session_data


def test_a_stored_session_key_is_no_cookie(root, visitor, settings):
    visitor().log_in()
    other = visitor()
    other.cookies[settings.SESSION_COOKIE_NAME] = Session.objects.get().session_key
    assert not other.is_in


def test_expired_sessions_end_and_are_deleted(root, visitor):
    browser = visitor()
    browser.log_in()
    Session.objects.update(expire_date=timezone.now())
    visitor().log_in()
    assert not browser.is_in
    forget_expired_sessions()
    assert Session.objects.count() == 1


@pytest.mark.parametrize("logged_in", [True, False])
def test_a_silent_mongodb_is_given_up_at_the_first_query(
    root, visitor, mongod, monkeypatch, logged_in
):
    browser = visitor()
    browser.raise_request_exception = False
    if logged_in:
        browser.log_in()
    monkeypatch.setattr("applications.mongo.database.FIRST_QUERY_SECONDS", 0.2)
    # Only one query hangs, so a request that waits for it, or asks again, gets through.
    hang = {"failCommands": ["aggregate"], "blockConnection": True, "blockTimeMS": 1000}
    first = Session if logged_in else AccessAttempt
    hang["namespace"] = f"{connection.database.name}.{first._meta.db_table}"
    with mongod.client() as client:
        client.admin.command("configureFailPoint", "failCommand", mode={"times": 1}, data=hang)
        answer = browser.get("/api/v1/applications/") if logged_in else browser.log_in()
    assert answer.status_code == 503
