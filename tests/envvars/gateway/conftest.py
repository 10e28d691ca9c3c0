import sys

import pytest

from hyac_site.stack.ports import free_port
from hyac_site.stack.site import Server
from tests.support.processes import child_environment
from tests.support.streams import Stream


@pytest.fixture
def listen(request, cleanup):
    """listen(caller): that caller's stream of `shop`, from the shared server or `on` another."""

    def connect(caller=None, app_id="shop", on=None, **options):
        port = (on or request.getfixturevalue("server")).port
        stream = Stream(port, app_id, caller and caller.token, **options)
        cleanup.callback(stream.close)
        return stream

    return connect


@pytest.fixture
def start_server(db, site_environment, tmp_path, cleanup):
    """A server of the test's own on the same database, with these settings changed."""

    def start(**settings):
        port, environment = free_port(), child_environment(site_environment | settings)
        process = Server(port, tmp_path / f"{port}.log", environment, sys.executable)
        cleanup.callback(process.kill)
        process.start()
        return process

    return start
