"""What stands in front of the stream: a proxy, a browser's origin, and another server."""

import httpx

from tests.support.waiting import TIMEOUT


def test_second_server_behind_tls_serves_streams_across_origins(editor, start_server, listen):
    server = start_server(
        HYAC_PUBLIC_URL="https://env.example.org",
        HYAC_TRUSTED_PROXIES="127.0.0.1",
        HYAC_CORS_ORIGINS="https://app.example.org",
    )
    for probe in "live", "ready":
        url, host = f"{server.url}/health/{probe}", {"Host": "10.1.2.3"}
        assert httpx.get(url, headers=host, trust_env=False, timeout=TIMEOUT).status_code == 200
    assert listen(editor, on=server).response.status == 301

    def from_origin(origin, caller=editor):
        return listen(caller, on=server, headers={"X-Forwarded-Proto": "https", "Origin": origin})

    friend, foe = from_origin("https://app.example.org"), from_origin("https://other.example.org")
    refused = from_origin("https://app.example.org", caller=None)
    allowed = [s.response.headers["Access-Control-Allow-Origin"] for s in (friend, refused, foe)]
    assert allowed == ["https://app.example.org", "https://app.example.org", None]

    on_the_first = listen(editor)
    editor.write(A="1")
    assert friend.reach(1)[-1] == on_the_first.reach(1)[-1]
