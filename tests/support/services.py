"""Real database processes for tests.

PYTEST_DONT_REWRITE
"""

import contextlib
import secrets
import shutil
import tempfile
from pathlib import Path

import pytest

from hyac_site.stack.mongo import Mongo
from hyac_site.stack.ports import free_port
from hyac_site.stack.redis import Redis
from tests.support.postgres import QUICK_LOGINS, Postgres

TEST_OPTIONS = ["--setParameter", "enableTestCommands=1"]
# Without this a dropped collection keeps its files, and their descriptors, for five minutes.
TEST_OPTIONS += ["--setParameter", "minSnapshotHistoryWindowInSeconds=20"]


class SharedServices:
    """One of each for a pytest process. Their addresses are known before either has started."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="hyac-tests-"))
        self.mongo = Mongo(self.folder / "mongo", free_port(), options=TEST_OPTIONS)
        self.redis = Redis(self.folder / "redis", free_port())

    def close(self):
        self.mongo.kill()
        self.redis.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


SHARED = pytest.StashKey()


@pytest.fixture(scope="session")
def mongod(pytestconfig):
    mongo = pytestconfig.stash[SHARED].mongo
    mongo.start()
    return mongo


@pytest.fixture(scope="session")
def redis_server(pytestconfig):
    redis = pytestconfig.stash[SHARED].redis
    redis.start()
    return redis


@pytest.fixture
def mongo_url(mongod):
    name = f"test_{secrets.token_hex(6)}"
    yield mongod.url(name)
    with mongod.client() as client:
        client.drop_database(name)


@pytest.fixture
def redis_url(redis_server):
    with redis_server.client(1) as client:
        client.flushdb()
    return redis_server.url(1)


@contextlib.contextmanager
def private_service(kind, **options):
    """A started `Mongo`, `Redis` or `Postgres` that leaves nothing behind."""
    with tempfile.TemporaryDirectory(prefix="hyac-tests-") as folder:
        service = kind(Path(folder), free_port(), **options)
        try:
            service.start()
            yield service
        finally:
            service.kill()


@pytest.fixture
def start_mongo(cleanup):
    def start(options=(), **others):
        options = [*TEST_OPTIONS, *options]
        return cleanup.enter_context(private_service(Mongo, options=options, **others))

    return start


@pytest.fixture
def starting_mongo(cleanup):
    """It answers, but cannot be read until `.set_up()`, as any mongod for a moment of its start."""
    folder = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hyac-tests-"))
    mongo = Mongo(Path(folder), free_port())
    cleanup.callback(mongo.kill)
    mongo.listen()
    return mongo


@pytest.fixture
def start_redis(cleanup):
    return lambda **options: cleanup.enter_context(private_service(Redis, **options))


@pytest.fixture(scope="session")
def postgres():
    with private_service(Postgres, settings=QUICK_LOGINS) as service:
        yield service
