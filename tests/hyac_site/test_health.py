import httpx


def test_probes_need_no_login_and_no_known_host(server):
    for path in "/health/live", "/health/ready":
        answer = httpx.get(server.url + path, headers={"Host": "10.1.2.3"}, trust_env=False)
        assert (answer.status_code, answer.json()["status"]) == (200, "ok")
