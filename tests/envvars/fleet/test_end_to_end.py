"""Real watchers, a real server and the real `hyac` command."""

import os
import signal
import sys

import pytest

from tests.support.api import Api
from tests.support.waiting import wait_until

READS_A_ONCE_AND_B_IN_A_LOOP = """
import os, time
a = os.environ["A"]
print("pid", os.getpid())
while True:
    os.getenv("B")
    time.sleep(0.05)
"""


@pytest.fixture
def api(server, owner):
    owner.write(A="1", B="1", UNUSED="1")
    return Api(server.url, owner.token)


@pytest.fixture
def start_watchers(api, spawn):
    """For each, the watcher's process and its program's pid, once all have reported."""

    def start(count):
        command = "-m", "runtime_watcher", "--", sys.executable, "-c", READS_A_ONCE_AND_B_IN_A_LOOP
        environment = api.watcher_environment("shop")
        watchers = [spawn(sys.executable, *command, env=environment) for _ in range(count)]
        pids = [int(watcher.wait_for(r"^pid (\d+)")[1]) for watcher in watchers]
        wait_until(lambda: {each["pid"] for each in api.instances("shop")} == set(pids))
        return list(zip(watchers, pids, strict=True))

    return start


@pytest.fixture
def set_and_wait(api, spawn):
    def run(*assignments, timeout=50):
        options = "--app-id", "shop", "--wait", "--timeout", timeout
        environment = {"HYAC_URL": api.url, "HYAC_TOKEN": api.token}
        hyac = spawn(
            sys.executable, "-m", "hyac_cli", "set", *assignments, *options, env=environment
        )
        return hyac.wait(120), hyac.output

    return run


def test_wait_fails_and_names_the_one_of_three_that_is_stopped(api, start_watchers, set_and_wait):
    (watcher, _), (_, stopped_pid), _ = started = start_watchers(3)
    status, output = set_and_wait("B=2")
    assert (status, "3 of 3" in output) == (0, True), output

    def behind(revision):
        found = api.call("GET", f"applications/shop/revisions/{revision}/delivery/")
        return [each["pid"] for each in found["behind"]]

    os.kill(stopped_pid, signal.SIGSTOP)
    status, output = set_and_wait("B=3", timeout=1)
    assert status != 0
    assert f"pid {stopped_pid}" in output
    wait_until(lambda: behind(3) == [stopped_pid])
    os.kill(stopped_pid, signal.SIGCONT)
    wait_until(lambda: behind(3) == [])

    watcher.send_signal(signal.SIGSTOP)
    status, output = set_and_wait("B=4", timeout=1)
    assert status != 0
    assert f"pid {started[0][1]}" in output


def test_key_read_once_needs_a_restart_and_key_read_in_a_loop_does_not(api, start_watchers):
    start_watchers(1)
    revision = api.change("shop", {"A": "2", "B": "2"})

    def settled():
        [instance] = api.instances("shop")
        return instance["revision"] == revision and instance["restart_needed"] == ["A"] and instance

    assert wait_until(settled)["never_read"] == ["UNUSED"]


def test_wait_with_no_instances_says_so_and_is_no_success(set_and_wait):
    status, output = set_and_wait("B=2")
    assert status != 0
    assert "no instance" in output
