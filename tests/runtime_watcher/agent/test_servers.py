import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import celery
import pytest

from hyac_site.stack.ports import free_port
from tests.runtime_watcher.support.watching import PROGRAMS, WATCH
from tests.support.waiting import wait_until

GUNICORN = [sys.executable, "-m", "gunicorn", "web:wsgi", "--bind", "127.0.0.1:{port}"]
UVICORN = [sys.executable, "-m", "uvicorn", "web:asgi", "--lifespan", "off", "--port", "{port}"]
HOT = [*WATCH, "--"]
PATCHED, LIBRARY = {"PATCH_WITH_GEVENT": "1"}, {"USE_THE_LIBRARY": "1"}
SERVERS = {
    "threads": ([*HOT, *GUNICORN, "--threads", "2"], {}),
    "gevent": ([*HOT, *GUNICORN, "-k", "gevent"], {}),
    "preload": ([*HOT, *GUNICORN, "--preload"], {}),
    "gevent-preload": ([*HOT, *GUNICORN, "-k", "gevent", "--preload"], PATCHED),
    "uvicorn": ([*HOT, *UVICORN], {}),
    "library-preload": ([*GUNICORN, "--preload"], LIBRARY),
    "library-gevent-preload": ([*GUNICORN, "-k", "gevent", "--preload"], {**PATCHED, **LIBRARY}),
}


class Site:
    def __init__(self, start, command, workers):
        self.port, self.workers = free_port(), workers
        words = [word.format(port=self.port) for word in command]
        self.process = start(*words, "--workers", workers, cwd=PROGRAMS)
        wait_until(self.ask, ignore=ConnectionRefusedError)
        self.pids = self.wait_until_all_say("hello")

    def ask(self, query=""):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET", f"/?{query}")
            response = connection.getresponse()
            assert response.status == 200, self.process.output
            return response.read().decode().split()

    def wait_until_all_say(self, greeting, query=""):
        pids = set()

        def all_have():
            # Several at once, or one idle worker could take every request.
            answers = pool.map(self.ask, [query] * self.workers * 2)
            pids.update(pid for pid, said in answers if said == greeting)
            return len(pids) == self.workers

        with ThreadPoolExecutor(self.workers * 2) as pool:
            wait_until(all_have, interval=0.001)
        return pids


@pytest.mark.parametrize("server", SERVERS)
def test_every_worker_follows_over_one_connection(scripted, run, server):
    command, env = SERVERS[server]
    site = Site(lambda *words, cwd: run(scripted, *words, cwd=cwd, env=env), command, workers=2)

    scripted.change({"GREETING": "changed"})

    assert site.wait_until_all_say("changed") == site.pids
    if server != "uvicorn":
        site.wait_until_all_say("changed", query="stored")
        assert all(scripted.variables[f"FROM_{pid}"] == "stored" for pid in site.pids)
    assert scripted.connections == 1
    assert site.process.stop() in (0, 143)
    assert "Traceback" not in site.process.output


@pytest.mark.slow
def test_100_changes_reach_4_gunicorn_workers_with_no_failed_request(published, run):
    site = Site(lambda *words, cwd: run(published, *words, cwd=cwd), [*HOT, *GUNICORN], workers=4)

    for turn in range(100):
        published.change({"GREETING": f"turn-{turn}"})
        assert site.wait_until_all_say(f"turn-{turn}") == site.pids


def test_celery_prefork_workers_follow(scripted, watch, redis_url):
    worker = [sys.executable, "-m", "celery", "-A", "tasks", "worker", "--concurrency", "2"]
    quiet = ["--without-mingle", "--without-gossip"]
    watch(scripted, "--", *worker, *quiet, cwd=PROGRAMS, env={"BROKER": redis_url})

    def wait_until_both_say(greeting):
        pids = set()

        def both_have():
            results = [client.send_task("greet") for _ in range(4)]
            answers = [result.get(timeout=60) for result in results]
            pids.update(pid for pid, said in answers if said == greeting)
            return len(pids) == 2

        wait_until(both_have)
        return pids

    with celery.Celery(broker=redis_url, backend=redis_url, set_as_current=False) as client:
        pids = wait_until_both_say("hello")
        scripted.change({"GREETING": "changed"})
        assert wait_until_both_say("changed") == pids


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("way", ["--hook", "--library"])
def test_multiprocessing_workers_follow_and_write(scripted, run, method, way):
    prefix = HOT if way == "--hook" else []
    process = run(scripted, *prefix, sys.executable, PROGRAMS / "workers.py", method, way)
    process.wait_for("waiting")
    process.wait_for("waiting")

    scripted.change({"GREETING": "changed"})

    assert process.wait() == 0, process.output
    assert scripted.variables == {"GREETING": "changed", "WORKER_0": "0", "WORKER_1": "1"}
    assert scripted.connections == 1
    assert not [report for report in scripted.reports if report["state"] == "crashed"]
