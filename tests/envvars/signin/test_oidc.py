import pytest

from applications.models import User
from tests.envvars.signin.visitor import audited, code_of
from tests.fixtures import SHOP


def name_of(browser):
    return browser.get("/admin/").wsgi_request.user.username


def test_a_new_person_gets_an_account_with_no_role_and_keeps_it(shop, provider, visitor):
    browser = visitor()
    assert browser.through_provider()["Location"] == "/admin/"

    ann = User.objects.get(username="ann")
    assert not any([ann.is_superuser, ann.can_create_applications, ann.has_usable_password()])
    assert browser.get("/api/v1/applications/").json()["results"] == []
    assert browser.get(f"{SHOP}/").status_code == 404
    assert audited("person.") == [("person.create", "ann")]

    provider.claims["preferred_username"] = "renamed"
    again = visitor()
    again.through_provider()
    assert name_of(again) == "ann"


@pytest.mark.parametrize("verified", [False, True])
def test_no_claimed_name_or_address_takes_an_account_over(root, provider, visitor, verified):
    User.objects.update(email="root@example.com")
    provider.claims.update(
        preferred_username="Root", email="root@example.com", email_verified=verified
    )
    browser = visitor()
    browser.through_provider()

    newcomer = User.objects.get(username=name_of(browser))
    assert newcomer.username.startswith("Root-")
    assert (newcomer.is_superuser, bool(newcomer.email)) == (False, verified)


def test_the_same_subject_at_another_issuer_is_another_person(provider, visitor, settings):
    visitor().through_provider()
    settings.HYAC_OIDC_ISSUER = "https://other.example"
    visitor().through_provider()
    assert User.objects.count() == 2


@pytest.mark.parametrize(
    ("email", "verified", "admitted"),
    [
        ("a@Example.com", True, True),
        ("a@example.com", False, False),
        ("a@example.org", True, False),
    ],
)
def test_domains_admit_only_verified_addresses(
    provider, visitor, settings, email, verified, admitted
):
    settings.HYAC_OIDC_EMAIL_DOMAINS = ["example.com"]
    provider.claims.update(email=email, email_verified=verified)
    visitor().through_provider()
    assert User.objects.exists() == admitted


@pytest.mark.parametrize("registered", ["post", "basic", "undecoded basic"])
def test_the_client_gets_in_however_it_is_registered(provider, visitor, registered):
    provider.auth_method = registered
    basic, post = "client_secret_basic", "client_secret_post"
    for offered in None, [basic], [basic, post]:
        provider.discovery = {"token_endpoint_auth_methods_supported": offered} if offered else {}
        assert visitor().through_provider().get("Location") == "/admin/", offered


@pytest.mark.parametrize(
    ("id_token", "admitted"),
    [
        ({"xms_edov": True}, True),
        ({"xms_edov": False}, False),
        ({}, False),
        ({"xms_edov": True, "email": "ann@other.example"}, False),
    ],
)
def test_entra_id_vouches_for_an_address_in_its_id_token(
    root, provider, visitor, settings, id_token, admitted
):
    settings.HYAC_OIDC_EMAIL_DOMAINS = ["example.com"]
    User.objects.update(email="ann@example.com")
    provider.claims = {"sub": "pairwise", "name": "Ann", "email": "ann@example.com"}
    provider.id_token_claims = {"preferred_username": "ann.lee@example.com", **id_token}
    browser = visitor()
    browser.through_provider()
    assert name_of(browser) == ("ann.lee@example.com" if admitted else "")


def test_with_creation_off_only_a_linked_account_gets_in(root, provider, visitor, settings):
    settings.HYAC_OIDC_CREATE_USERS = False
    assert "no account here" in visitor().through_provider().text

    owner = visitor()
    owner.log_in()
    owner.through_provider("?process=connect")
    later = visitor()
    later.through_provider()
    assert name_of(later) == "root"

    link = owner.get("/admin/oidc/").context["form"].accounts.get()
    owner.post("/admin/oidc/", {"account": str(link.pk)})
    assert "no account here" in visitor().through_provider().text
    assert audited("sso.") == [("sso.link", "root"), ("sso.unlink", "root")]


def test_the_second_factor_is_asked_for_after_the_provider(provider, visitor):
    first, second = visitor(), visitor()
    first.through_provider()
    secret, _ = first.enrol()

    second.through_provider()
    assert not second.is_in
    second.give_code(code_of(secret))
    assert second.is_in


@pytest.mark.parametrize("flag", ["is_active", "is_staff"])
def test_a_closed_account_stays_closed(provider, visitor, flag):
    visitor().through_provider()
    User.objects.update(**{flag: False})
    browser = visitor()
    assert "account is closed" in browser.get(browser.through_provider()["Location"]).text
    assert not browser.is_in


@pytest.mark.parametrize(
    "claims", [{"aud": "other"}, {"iss": "https://other.example"}, {"exp": 1}, {"sub": "2"}]
)
def test_an_id_token_that_is_not_for_us_now_is_refused(provider, visitor, claims):
    provider.id_token_claims = claims
    assert "Single sign-on failed" in visitor().through_provider().text
    assert not User.objects.exists()


def test_a_callback_that_this_browser_did_not_ask_for_is_refused(provider, visitor):
    assert "failed" in visitor().get("/admin/oidc/sso/callback/?code=1&state=2").text


def test_a_provider_that_is_away_gets_a_page_and_passwords_still_work(root, provider, visitor):
    provider.__exit__()
    browser = visitor()
    assert "Single sign-on failed" in browser.post("/admin/oidc/sso/login/").text
    assert browser.log_in().status_code == 302


def test_without_a_provider_its_routes_do_not_exist(visitor):
    assert visitor().post("/admin/oidc/sso/login/").status_code == 404
