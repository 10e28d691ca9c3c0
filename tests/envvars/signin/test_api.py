from datetime import timedelta

import pytest
from django.utils import timezone
from rest_framework.test import APIClient

from applications import people
from applications.models import AuditEntry, Token, User
from envvars.signin import devices
from tests.envvars.signin.visitor import code_of
from tests.fixtures import PASSWORD

VIC = "/api/v1/people/vic"


@pytest.fixture(autouse=True)
def no_rate_limit(settings):
    settings.HYAC_RATE_LIMIT_FAILURES = "off"


def log_in(username="vic", password=PASSWORD, **more):
    return APIClient().post("/api/v1/login/", {"username": username, "password": password, **more})


def logged_in(**fields):
    return APIClient(HTTP_AUTHORIZATION=f"Bearer {log_in(**fields).json()['token']}")


def is_in(client):
    return client.get("/api/v1/me/").status_code == 200


def verdict(answer):
    return answer.status_code, answer.json().get("code")


def test_a_login_is_a_token_for_12_hours_until_its_logout(viewer, client_of):
    answer = log_in()
    assert not answer.cookies
    left = Token.objects.get(pk=answer.json()["id"]).expires_at - timezone.now()
    assert timedelta(hours=11) < left <= timedelta(hours=12)

    for client in logged_in(), client_of(viewer):
        assert client.get("/api/v1/me/").json()["username"] == "vic"
        assert client.post("/api/v1/logout/").status_code == 204
        assert not is_in(client)
    assert [token["name"] for token in viewer.get("/api/v1/tokens/").json()["results"]] == [
        "Login",
        "tests",
    ]
    entries = AuditEntry.objects.filter(action__startswith="login.", origin="api").order_by("time")
    assert [entry.action for entry in entries] == ["login.succeed"] * 2 + ["login.end"] * 2


def test_a_login_cannot_make_itself_last(root, shop):
    client = logged_in(username="root")

    assert verdict(client.post("/api/v1/tokens/", {"name": "for ever"})) == (403, "forbidden")
    assert root.post("/api/v1/tokens/", {"name": "by a personal token"}).status_code == 201
    bound = {"name": "pods", "scope": "read"}
    assert client.post("/api/v1/applications/shop/tokens/", bound).status_code == 201


def test_an_account_with_no_password_gets_no_token(root):
    people.create(root.actor, "sso")
    stored = User.objects.get(username="sso").password

    assert [log_in("sso", guess).status_code for guess in ("", stored)] == [400, 401]


def test_wrong_passwords_here_and_in_the_panel_count_together(root, viewer, visitor):
    assert log_in("nobody").json() == log_in(password="wrong").json()
    for _ in range(3):
        visitor().log_in("vic", "wrong")
    log_in(password="wrong")
    assert verdict(log_in()) == (429, "too-many-requests")

    assert root.get(f"{VIC}/sign-in/").json()["locked_addresses"] == ["127.0.0.1"]
    root.post(f"{VIC}/unlock/")
    assert log_in().status_code == 201


def test_guessing_many_names_is_limited(viewer, settings):
    settings.HYAC_RATE_LIMIT_FAILURES = "2/h"
    client = APIClient(REMOTE_ADDR="10.9.8.7")
    tries = [{"username": name, "password": PASSWORD} for name in ("a", "b", "vic")]
    assert [client.post("/api/v1/login/", each).status_code for each in tries] == [401, 401, 429]


def test_a_second_factor_is_asked_for_and_each_code_works_once(root, viewer, visitor, settings):
    before, browser = logged_in(), visitor()
    browser.log_in("vic")
    secret, recovery_codes = browser.enrol()
    assert not is_in(before)

    assert verdict(log_in()) == (401, "second-factor-required")
    assert verdict(log_in(password="wrong", code=code_of(secret))) == (401, "unauthenticated")
    for code in code_of(secret), recovery_codes[0]:
        after = logged_in(code=code)
        assert is_in(after)
        assert verdict(log_in(code=code)) == (401, "unauthenticated")
    for _ in range(4):
        log_in(code="000000")
    assert verdict(log_in(code=recovery_codes[1])) == (429, "too-many-requests")

    assert root.delete(f"{VIC}/second-factor/?id=another").status_code == 409
    device = root.get(f"{VIC}/sign-in/").json()["second_factor"]
    assert root.delete(f"{VIC}/second-factor/?id={device}").status_code == 204
    assert not is_in(after)
    settings.HYAC_REQUIRE_SECOND_FACTOR = True
    assert verdict(log_in()) == (403, "forbidden")


def test_what_ends_a_login_in_the_panel_ends_it_here_and_spares_personal_tokens(root, viewer):
    closed = logged_in()
    root.patch(f"{VIC}/", {"is_active": False})
    assert log_in().status_code == 401
    root.patch(f"{VIC}/", {"is_active": True})
    assert not is_in(closed)

    here, elsewhere, new = logged_in(), logged_in(), " another long one "
    change = {"current": "wrong", "password": new}
    assert here.post("/api/v1/me/password/", change).status_code == 400
    here.post("/api/v1/me/password/", {**change, "current": PASSWORD})
    assert (is_in(here), is_in(elsewhere), log_in(password=new).status_code) == (True, False, 201)

    root.post(f"{VIC}/password/", {"password": PASSWORD})
    assert (is_in(here), is_in(viewer)) == (False, True)


def test_a_password_that_is_replaced_while_it_is_checked_gets_no_token(root, viewer, monkeypatch):
    def replace_password(_user):
        monkeypatch.undo()
        people.reset_password(root.actor, viewer.user.pk, "no longer the same")
        return ""

    monkeypatch.setattr(devices, "device_of", replace_password)
    assert verdict(log_in()) == (401, "unauthenticated")


def test_a_superuser_adds_finds_and_changes_people(root, shop):
    made = root.post("/api/v1/people/", {"username": "j.doe", "password": PASSWORD})
    assert (made.status_code, made.json()["is_superuser"]) == (201, False)
    for body, status in ({"username": "J.Doe"}, 409), ({"username": "x", "password": "short"}, 400):
        assert root.post("/api/v1/people/", body).status_code == status

    root.patch("/api/v1/people/j.doe/", {"email": "j@example.com"})
    root.patch("/api/v1/people/j.doe/", {"can_create_applications": True})
    root.put("/api/v1/applications/shop/members/j.doe/", {"role": "editor"})

    [found] = root.get("/api/v1/people/", {"search": "j@"}).json()["results"]
    assert found == {**made.json(), "email": "j@example.com", "can_create_applications": True} | {
        "created_at": found["created_at"]
    }
    [role] = root.get("/api/v1/people/j.doe/roles/").json()["results"]
    assert (role["app_id"], role["role"]) == ("shop", "editor")
    assert logged_in(username="j.doe").post("/api/v1/applications/", {}).status_code == 201
    assert root.patch("/api/v1/people/root/", {"is_superuser": False}).status_code == 409
