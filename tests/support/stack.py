"""The whole product as processes, started by the launcher's own code. Needs no Django here."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

import pytest

from hyac_site.stack.files import read_variables
from hyac_site.stack.folder import DataFolder
from hyac_site.stack.local import LocalStack
from hyac_site.stack.ports import free_port
from tests.support.api import Api
from tests.support.processes import Process, child_environment

# Differs when the watcher's tests run on a Python that the server does not support.
SERVER_PYTHON = os.environ.get("TEST_SERVER_PYTHON", sys.executable)


class RunningStack(Api):
    def __init__(self, local, given):
        client = read_variables(local.folder.client_env)
        super().__init__(client["HYAC_URL"], client["HYAC_TOKEN"])
        self.python = SERVER_PYTHON
        self.port = local.server.port
        self.admin_user = client["HYAC_ADMIN_USER"]
        self.admin_password = client["HYAC_ADMIN_PASSWORD"]
        self.folder = local.folder.path
        self.mongo, self.redis = local.mongo, local.redis
        self.server, self.worker, self.beat = local.server, local.worker, local.beat
        self.logs = [part.log for part in local.parts]
        self.environment = {
            "HYAC_DATA_DIR": str(self.folder),
            **read_variables(local.folder.server_env),
            **given,
        }
        self.mongo_url = self.environment["HYAC_MONGO_URL"]

    def manage(self, *arguments):
        """Run a manage.py command that must succeed, and return its standard output."""
        with Process(SERVER_PYTHON, "manage.py", *arguments, env=self.environment) as process:
            assert process.wait(120) == 0, process.output
            return "\n".join(process.stdout)


@contextlib.contextmanager
def running_stack(**given):
    with tempfile.TemporaryDirectory(prefix="hyac-tests-") as folder:
        environment = child_environment(given)
        local = LocalStack(DataFolder(Path(folder)), free_port(), environment, SERVER_PYTHON)
        with local.running():
            try:
                yield RunningStack(local, given)
            finally:
                for part in local.parts:
                    part.kill()


@pytest.fixture(scope="session")
def stack(mongod, redis_server):
    urls = {"HYAC_MONGO_URL": mongod.url("hyac_stack"), "HYAC_REDIS_URL": redis_server.url(2)}
    with running_stack(**urls) as running:
        yield running


@pytest.fixture
def start_stack(cleanup):
    return lambda **environment: cleanup.enter_context(running_stack(**environment))
