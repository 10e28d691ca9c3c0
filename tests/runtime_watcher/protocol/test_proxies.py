import pytest

from runtime_watcher.protocol.proxies import proxy_for

PROXY = "http://proxy.test:3128"


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("https://env.corp.test", "localhost,fd00::/8", False),
        ("https://[fd00::1]:8443", "localhost,fd00::/8", True),
        ("https://[fd00::1]:8443", "[fd00::1]:8443", True),
        ("https://10.1.2.3", "::1, 10.0.0.0/8", True),
        ("https://11.1.2.3", "10.0.0.0/8", False),
        ("https://env.corp.test", "CORP.test", True),
        ("https://env.corp.test", "*.corp.test", True),
        ("https://env.corp.test", "https://env.corp.test", True),
        ("https://envcorp.test", ".corp.test", False),
        ("https://env.corp.test", "env.corp.test:443", True),
        ("https://env.corp.test", "env.corp.test:8443", False),
        ("https://env.corp.test", "*", True),
        ("https://env.corp.test", ",<local>,[,:,/,.", False),
        ("https://localhost:8000", "", True),
        ("https://127.0.0.1", "", True),
    ],
)
def test_no_proxy_exempts_names_addresses_and_networks(server, no_proxy, direct):
    found = proxy_for(server, {"HTTPS_PROXY": PROXY, "NO_PROXY": no_proxy})

    assert found == (None if direct else PROXY)


def test_the_proxy_is_the_schemes_own_and_lower_case_wins():
    environ = {"http_proxy": "lower.test:1", "HTTP_PROXY": "upper.test:1", "ALL_PROXY": PROXY}

    assert proxy_for("http://env.test", environ) == "http://lower.test:1"
    assert proxy_for("https://env.test", environ) == PROXY
