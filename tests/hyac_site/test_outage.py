import sys
from concurrent.futures import ThreadPoolExecutor

from hyac_site.stack.files import read_variables
from hyac_site.stack.ports import free_port
from hyac_site.stack.site import Server
from tests.support.api import Api
from tests.support.environment import server_environment
from tests.support.processes import child_environment
from tests.support.waiting import wait_until

# Generous. It tells the server's few seconds from the driver's defaults: 30 s, or for ever.
PATIENCE_SECONDS = 20
REQUESTS = [
    ("GET", "applications/", None),
    ("GET", "applications/demo/variables/", None),
    ("GET", "applications/demo/stream/", None),
    ("POST", "applications/demo/changes/", {"set": {"GREETING": "Lost"}}),
]


def assert_unavailable(api):
    def send(request):
        method, path, body = request
        return api.http.request(method, path, json=body, timeout=PATIENCE_SECONDS)

    with ThreadPoolExecutor(len(REQUESTS)) as pool:
        for answer in pool.map(send, REQUESTS):
            assert (answer.status_code, answer.json()["code"]) == (503, "unavailable")
            assert "Retry-After" in answer.headers


def test_with_mongodb_frozen_or_stopped_the_api_answers_503_and_values_stay(
    start_mongo, start_proxy, redis_url, spawn, cleanup, tmp_path
):
    mongo, port = start_mongo(), free_port()
    proxy = start_proxy(mongo.port)
    settings = server_environment(tmp_path, proxy.reroute(mongo.url("hyac")), redis_url, port)
    first_use = "manage.py", "bootstrap", str(tmp_path / "client.env"), "--demo"
    assert spawn(sys.executable, *first_use, env=settings).wait(120) == 0
    server = Server(port, tmp_path / "server.log", child_environment(settings), sys.executable)
    cleanup.callback(server.kill)
    server.start()
    api = Api(server.url, read_variables(tmp_path / "client.env")["HYAC_TOKEN"])
    file = tmp_path / "env"
    command = sys.executable, "-m", "runtime_watcher", "--write-file", str(file)
    spawn(*command, env=api.watcher_environment("demo"))
    wait_until(file.exists)

    for fail, recover, value in (proxy.freeze, proxy.resume, "A"), (mongo.kill, mongo.start, "B"):
        before = file.read_text()
        fail()
        assert_unavailable(api)
        assert file.read_text() == before

        recover()
        wait_until(lambda v=value: api.change("demo", {"GREETING": v}), ignore=AssertionError)
        wait_until(lambda v=value: file.read_text() == f"GREETING={v}\n")
