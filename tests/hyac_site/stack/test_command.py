"""`hyac-env start`, as a user runs it."""

import signal
import socket
import stat
import sys

import httpx
import psutil
import pytest

from hyac_site.stack.files import read_variables
from hyac_site.stack.ports import free_port
from tests.support.api import Api
from tests.support.processes import is_alive
from tests.support.waiting import wait_until


@pytest.fixture
def data(tmp_path):
    return tmp_path / "my data"


@pytest.fixture
def launch(spawn, data):
    def run(port=None, env=None):
        options = ["--port", port or free_port(), "--data", data]
        return spawn(sys.executable, "-m", "hyac_site", "start", *options, env=env)

    return run


def ready(launcher, data):
    launcher.wait_for("Ctrl-C stops", timeout=150)
    client = read_variables(data / "client.env")
    return Api(client["HYAC_URL"], client["HYAC_TOKEN"])


def secrets_of(data):
    server, client = read_variables(data / "server.env"), read_variables(data / "client.env")
    passwords = [httpx.URL(server[name]).password for name in ("HYAC_MONGO_URL", "HYAC_REDIS_URL")]
    keys = [server["HYAC_KEYRING"], server["HYAC_SECRET_KEY"]]
    return [*passwords, *keys, client["HYAC_TOKEN"], client["HYAC_ADMIN_PASSWORD"]]


def test_life_of_a_stack(launch, data):
    """One test, because each start takes seconds."""
    first = launch()
    api = ready(first, data)
    api.change("demo", {"KEPT": "across-runs"})
    for name in "client.env", "server.env", "services.json":
        assert stat.S_IMODE((data / name).stat().st_mode) == 0o600

    family = first.descendants()
    listening = [c for each in family for c in each.net_connections() if c.status == "LISTEN"]
    assert [connection.laddr.ip for connection in listening] == ["127.0.0.1"] * 3
    command_lines = str([each.cmdline() for each in family])

    rival = launch()
    assert rival.wait() == 1
    assert f"another stack is using the data folder {data}" in rival.output

    assert first.stop(signal.SIGINT) == 0
    assert not any(map(is_alive, family))
    logs = "".join(log.read_text() for log in (data / "logs").iterdir())
    for secret in [*secrets_of(data), "across-runs"]:
        assert secret not in command_lines + logs + first.output

    second = launch()
    again = ready(second, data)
    assert (again.token, again.url != api.url) == (api.token, True)
    assert again.variables("demo") == {"GREETING": "Hello", "KEPT": "across-runs"}

    family = second.descendants()
    second.popen.kill()
    wait_until(lambda: not any(map(is_alive, family)), what="a killed launcher's children to end")


def test_own_services_are_used_and_a_dead_child_stops_the_stack(launch, data, mongo_url, redis_url):
    launcher = launch(env={"HYAC_MONGO_URL": mongo_url, "HYAC_REDIS_URL": redis_url})
    assert ready(launcher, data).variables("demo") == {"GREETING": "Hello"}
    assert not (data / "mongodb").exists()
    assert not (data / "redis").exists()

    family = launcher.descendants()
    next(each for each in family if "hyac_site.server" in each.cmdline()).kill()
    assert launcher.wait() == 1
    assert f"error: The server was killed by signal 9. The end of {data}" in launcher.output
    assert not any(map(is_alive, family))


def test_sigterm_during_the_start_leaves_nothing_running(launch):
    launcher = launch()
    launcher.wait_for("Starting Redis")
    family = launcher.descendants()
    assert family
    assert launcher.stop() == 0
    assert not any(map(is_alive, family))


SIGNAL_JUST_AFTER_A_FORK = """
import signal, sys
from hyac_site.stack import child, command

class Guard(child.Guard):
    def __init__(self, group):
        print("forked", group)
        sys.stdin.readline()
        signal.raise_signal(signal.SIGTERM)
        super().__init__(group)

child.Guard = Guard
sys.exit(command.main(sys.argv[1:]))
"""


def test_sigterm_just_after_a_fork_stops_that_child_too(spawn, data, cleanup):
    options = ["--port", free_port(), "--data", data]
    launcher = spawn(sys.executable, "-c", SIGNAL_JUST_AFTER_A_FORK, *options)
    forked = psutil.Process(int(launcher.wait_for(r"forked (\d+)")[1]))
    cleanup.callback(lambda: is_alive(forked) and forked.kill())
    launcher.write_line("")
    assert launcher.wait() == 0
    assert not is_alive(forked)


def test_busy_port_is_refused_before_anything_is_made(launch, data):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        launcher = launch(port)
        assert launcher.wait() == 1
    [line] = launcher.lines
    assert f"127.0.0.1:{port}" in line
    assert "--port" in line
    assert not (data / "server.env").exists()


def test_lost_keyring_is_not_replaced_by_a_new_one(launch, data):
    (data / "mongodb").mkdir(parents=True)
    launcher = launch()
    assert launcher.wait() == 1
    assert "not the HYAC_KEYRING that opens it" in launcher.output
    assert not (data / "server.env").exists()


def test_damaged_services_file_is_named(launch, data):
    data.mkdir()
    (data / "services.json").write_text("[")
    launcher = launch()
    assert launcher.wait() == 1
    assert "services.json is damaged" in launcher.lines[-1]


def test_file_in_the_place_of_the_data_folder_is_refused(launch, data):
    data.touch()
    launcher = launch()
    assert launcher.wait() == 1
    assert f"cannot use {data} as the data folder" in launcher.output
