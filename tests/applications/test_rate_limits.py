import httpx
import pytest
from rest_framework.test import APIClient

from applications import rate_limits, tokens
from applications.rate_limits import Rate
from tests.fixtures import SHOP
from tests.support.waiting import wait_until

URL = "/api/v1/applications/"
UNKNOWN = f"hyac_read_{'0' * 12}_{'0' * 48}"


def with_unknown_token(address="127.0.0.1"):
    return APIClient().get(URL, HTTP_AUTHORIZATION=f"Bearer {UNKNOWN}", REMOTE_ADDR=address)


def test_unknown_tokens_are_limited_and_a_valid_one_beside_them_is_not(root, settings):
    settings.HYAC_RATE_LIMIT_FAILURES = "2/h"
    answers = [with_unknown_token() for _ in range(3)]

    assert [answer.status_code for answer in answers] == [401, 401, 429]
    assert 3000 < int(answers[2]["Retry-After"]) <= 3600
    assert root.get(URL).status_code == 200
    assert with_unknown_token("10.0.0.2").status_code == 401


def test_the_stream_is_limited_like_any_route(shop, root, server, redis_server):
    def open_stream(token):
        url, headers = f"{server.url}{SHOP}/stream/", {"Authorization": f"Bearer {token}"}
        with httpx.stream("GET", url, headers=headers, trust_env=False, timeout=60) as answer:
            return answer.status_code

    assert open_stream(UNKNOWN) == 401
    with redis_server.client() as client:
        client.incrby("hyac:rate:tokens:127.0.0.1", 59)
    assert (open_stream(UNKNOWN), open_stream(root.token)) == (429, 200)


def test_a_revoked_token_is_always_told_so(root, shop, app_token, settings):
    settings.HYAC_RATE_LIMIT_FAILURES = "1/h"
    revoked = app_token("read")
    tokens.revoke(root.actor, "shop", revoked.actor.token_id)
    assert [revoked.get(URL).status_code for _ in range(3)] == [401] * 3


def test_by_default_a_valid_write_counts_nothing(owner, redis_server):
    assert owner.post(f"{SHOP}/changes/", {"set": {"A": "1"}}).json()["revision"] == 1
    with redis_server.client() as client:
        assert not client.keys("hyac:rate:*")


def test_an_api_limit_counts_for_each_token_and_runs_out(root, person, settings, redis_server):
    settings.HYAC_RATE_LIMIT_API = "2/h"
    assert [root.get(URL).status_code for _ in range(3)] == [200, 200, 429]
    assert person("ann").get(URL).status_code == 200

    with redis_server.client() as client:
        client.pexpire(f"hyac:rate:api:{root.actor.token_id}", 1)
    wait_until(lambda: root.get(URL).status_code == 200)


@pytest.mark.parametrize("fault", ["cut", "freeze"])
def test_nothing_is_limited_while_redis_is_away(root, settings, redis_server, start_proxy, fault):
    proxy = start_proxy(redis_server.port)
    getattr(proxy, fault)()
    settings.HYAC_REDIS_URL = proxy.reroute(redis_server.url())
    settings.HYAC_RATE_LIMIT_API = settings.HYAC_RATE_LIMIT_FAILURES = "1/h"
    assert [root.get(URL).status_code for _ in range(3)] == [200] * 3
    assert [with_unknown_token().status_code for _ in range(3)] == [401] * 3


def test_rates_are_read_or_refused():
    texts = ["60/m", "5/10s", "off"]
    assert [rate_limits.parse(text) for text in texts] == [Rate(60, 60), Rate(5, 10), None]
    for text in "60", "0/m", "1/0s", "many/m":
        with pytest.raises(ValueError, match="write a rate as"):
            rate_limits.parse(text)


def test_an_ipv6_client_is_its_network():
    addresses = ["2001:db8::1", "2001:db8::2", "::ffff:10.0.0.1"]
    assert {*map(rate_limits.network_of, addresses)} == {"2001:db8::/64", "10.0.0.1"}
