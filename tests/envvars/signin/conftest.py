import pytest


@pytest.fixture
def visitor(db):
    """visitor("10.0.0.1"): a browser at that address."""
    from tests.envvars.signin.visitor import Visitor

    return lambda address="127.0.0.1": Visitor(REMOTE_ADDR=address)


@pytest.fixture
def provider(settings, cleanup):
    """A running OpenID Connect provider that the site is set up for."""
    from tests.envvars.signin.provider import CLIENT_ID, CLIENT_SECRET, Provider

    running = cleanup.enter_context(Provider())
    settings.HYAC_OIDC_ISSUER = running.url
    app = {"provider_id": "sso", "name": "Acme", "client_id": CLIENT_ID, "secret": CLIENT_SECRET}
    settings.SOCIALACCOUNT_PROVIDERS = {
        "openid_connect": {
            "OAUTH_PKCE_ENABLED": True,
            "APPS": [{**app, "settings": {"server_url": running.url}}],
        }
    }
    return running
