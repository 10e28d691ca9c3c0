import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from hyac_site import configuration
from tests.support.processes import ROOT


@pytest.fixture
def load(monkeypatch):
    """The settings that these variables give."""

    def run(**variables):
        for name, value in variables.items():
            monkeypatch.setitem(configuration.env.ENVIRON, name, value)
        files = [ROOT / "hyac_site" / name for name in ("settings.py", "signin_settings.py")]
        return runpy.run_path(files[0]) | runpy.run_path(files[1])

    return run


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HYAC_REQUIRE_SECOND_FACTOR", "ture"),
        ("HYAC_REQUIRE_SECOND_FACTOR", '"true"'),
        ("HYAC_OIDC_CREATE_USERS", ""),
        ("HYAC_LOCKOUT_FAILURES", "0"),
        ("HYAC_LOCKOUT_MINUTES", "15m"),
        ("HYAC_BACKUP_KEEP", "-1"),
        ("HYAC_PUBLIC_URL", "env.example.com"),
        ("HYAC_OIDC_ISSUER", "sso.example.com"),
        ("HYAC_TRUSTED_PROXIES", "nginx"),
        ("HYAC_LOG_LEVEL", "loud"),
        ("HYAC_REDIS_URL", "sentinel://redis:26379/0"),
        ("HYAC_REDIS_URL", "redis://:pass/word@redis/0"),
        ("HYAC_REDIS_URL", "redis://redis/0?ssl_cert_reqs=required"),
        ("HYAC_REDIS_URL", "rediss://redis/0?ssl_cert_reqs=maybe"),
    ],
)
def test_a_mistyped_setting_is_refused_by_name(load, name, value):
    with pytest.raises(ImproperlyConfigured, match=f"^{name} takes"):
        load(**{name: value})


def test_settings_are_read_as_people_type_them(load):
    found = load(
        HYAC_TRUSTED_PROXIES="10.0.0.1, 10.1.0.1/16",
        HYAC_OIDC_EMAIL_DOMAINS="A.example, b.example,",
        HYAC_REQUIRE_SECOND_FACTOR="Yes ",
        HYAC_LOCKOUT_FAILURES="",
        HYAC_LOG_LEVEL="debug",
    )

    assert found["HYAC_TRUSTED_PROXIES"] == ["10.0.0.1/32", "10.1.0.0/16"]
    assert found["HYAC_OIDC_EMAIL_DOMAINS"] == ["a.example", "b.example"]
    assert (found["HYAC_REQUIRE_SECOND_FACTOR"], found["AXES_FAILURE_LIMIT"]) == (True, 5)
    assert found["LOGGING"]["root"]["level"] == "DEBUG"


def test_only_the_api_of_a_named_host_is_served_over_plain_http(load, settings, client):
    found = load(HYAC_PUBLIC_URL="https://env.example.com", HYAC_PLAIN_HTTP_HOSTS="env.default.svc")
    for name in "SECURE_SSL_REDIRECT", "ALLOWED_HOSTS", "HYAC_PLAIN_HTTP_HOSTS":
        setattr(settings, name, found[name])

    assert client.get("/api/v1/applications/", HTTP_HOST="env.default.svc:80").status_code == 401
    assert client.get("/admin/login/", HTTP_HOST="env.default.svc").status_code == 301
    assert client.get("/api/v1/applications/", HTTP_HOST="env.example.com").status_code == 301
