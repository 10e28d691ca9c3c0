"""Models are imported late: pytest may load this file before Django is set up."""

from datetime import timedelta

import pytest
from django.utils import timezone

from runtime_watcher.protocol.reports import InstanceReport


@pytest.fixture(autouse=True)
def fleet_redis(request, db, settings, redis_server):
    """A client of the fleet's Redis database.

    The session's server beats every second, also during tests that do not use it. Those make up
    their own past, so they get a database that it does not see.
    """
    number = 0 if "server" in request.fixturenames else 3
    settings.HYAC_REDIS_URL = redis_server.url(number)
    with redis_server.client(number) as client:
        client.flushdb()
        yield client


@pytest.fixture
def instance(shop):
    """instance(pid, revision): the report of a process that started ten minutes ago."""
    epoch = shop.head.epoch

    def make(pid, revision, **fields):
        known = {"id": f"i{pid}", "container": "c", "hostname": "web", "epoch": epoch, "age": 600}
        return InstanceReport(pid=pid, revision=revision, **known | fields)

    return make


@pytest.fixture
def report(shop, instance):
    """report(pid, revision, ago=SECONDS): that instance reports, or did so earlier."""
    from tests.support.reports import take_reports

    def send(pid, revision, ago=0, **fields):
        shop.refresh_from_db()
        now = timezone.now() - timedelta(seconds=ago)
        take_reports(shop, [instance(pid, revision, **fields)], now)

    return send


@pytest.fixture
def heartbeat(db):
    """heartbeat(since, until): a server took reports between those many seconds ago."""
    from envvars.fleet import store

    def run(since, until=0):
        for ago in [*range(since, until, -5), until]:
            store.heartbeat(timezone.now() - timedelta(seconds=ago))

    return run


@pytest.fixture
def steady(heartbeat):
    """Redis and a server have been up for two minutes."""
    heartbeat(120)


@pytest.fixture
def flush(fleet_redis):
    return fleet_redis.flushdb


@pytest.fixture
def redis_proxy(settings, redis_server, start_proxy):
    proxy = start_proxy(redis_server.port)
    settings.HYAC_REDIS_URL = proxy.reroute(settings.HYAC_REDIS_URL)
    return proxy


@pytest.fixture
def write(editor):
    """write(ago): revision 1, written that many seconds ago."""
    from applications.mongo import database
    from envvars.models import Revision

    def commit(ago=0, key="A"):
        editor.write(**{key: "1"})
        then = timezone.now() - timedelta(seconds=ago)
        database.collection(Revision).update_many({}, {"$set": {"time": then}})

    return commit


@pytest.fixture
def delivery(viewer):
    path = "/api/v1/applications/shop/revisions/1/delivery/"
    return lambda query="": viewer.get(path + query).json()
