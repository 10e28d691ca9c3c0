import pytest

from tests.support.streams import Stream


@pytest.fixture
def listen(server, cleanup):
    """listen(caller): that caller's stream of `shop`."""

    def connect(caller=None, app_id="shop", port=server.port, **options):
        stream = Stream(port, app_id, caller and caller.token, **options)
        cleanup.callback(stream.close)
        return stream

    return connect
