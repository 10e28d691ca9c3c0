import pytest

from tests.support.issuer import Issuer

# Not from tests.fixtures: this file is loaded before Django is set up.
SHOP = "/api/v1/applications/shop"


@pytest.fixture
def issuer():
    return Issuer()


@pytest.fixture
def trust(owner, issuer):
    """trust(scope="write"): `shop` trusts the issuer's pods. Returns the trust."""

    def make(by=owner, **fields):
        answer = by.post(f"{SHOP}/workloads/", issuer.trust(**fields))
        assert answer.status_code == 201, answer.json()
        return answer.json()

    return make


@pytest.fixture
def exchange(client):
    def post(identity_token, app_id="shop", **more):
        body = {"identity_token": identity_token, **more}
        return client.post(
            f"/api/v1/applications/{app_id}/workload-tokens/", body, "application/json"
        )

    return post
