from ipaddress import ip_network

import pytest

from tests.support.receiver import Receiver


@pytest.fixture
def receiver(cleanup, settings):
    settings.HYAC_WEBHOOK_ALLOWED_NETWORKS = [ip_network("127.0.0.1/32")]
    return cleanup.enter_context(Receiver())
