"""`published` is for the direct source, `scripted` for the gateway. Each has GREETING=hello."""

import pytest

from tests.runtime_watcher.support.published import Published
from tests.runtime_watcher.support.scripted import ScriptedServer
from tests.runtime_watcher.support.watching import PROBE, WATCH, Watched


@pytest.fixture
def publish_at(cleanup):
    def publish(url):
        application = Published(url)
        cleanup.callback(application.client.close)
        application.change({"GREETING": "hello"})
        return application

    return publish


@pytest.fixture
def published(publish_at, mongo_url):
    return publish_at(mongo_url)


@pytest.fixture
def scripted(cleanup):
    server = ScriptedServer()
    cleanup.callback(server.close)
    server.change({"GREETING": "hello"})
    return server


@pytest.fixture
def run(cleanup):
    """Start a command with an application's credentials in its environment."""

    def start(application, *command, env=None, **options):
        environment = {**application.environment, **(env or {})}
        return cleanup.enter_context(Watched(*command, env=environment, **options))

    return start


@pytest.fixture
def watch(run):
    """Start `hyac-watch` with these arguments."""
    return lambda application, *arguments, **options: run(
        application, *WATCH, *arguments, **options
    )


@pytest.fixture
def probe(watch):
    """Start the probe under `hyac-watch` with these options, and wait for it."""
    return lambda application, *arguments, **options: watch(
        application, *arguments, "--", *PROBE, **options
    ).ready()
