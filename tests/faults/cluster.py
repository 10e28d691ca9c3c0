"""Three MongoDB nodes, Redis, Celery and two servers."""

import contextlib
import sys
import tempfile
from pathlib import Path

import psutil
from pymongo import MongoClient
from pymongo.errors import PyMongoError

from hyac_site.stack.mongo import Mongo
from hyac_site.stack.ports import free_port
from hyac_site.stack.programs import MONGOD, locate
from hyac_site.stack.site import Server
from tests.support.processes import child_environment
from tests.support.services import TEST_OPTIONS
from tests.support.stack import running_stack
from tests.support.waiting import wait_until

DATABASE = "hyac_env"
APP_NAME = f"hyac-env {DATABASE}"
# MongoDB's defaults are 10 s and 2 s. Recovery is timed from the end of an election, so these
# shorten a run and leave its figures alone.
ELECTIONS = {"electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 500}


class Cluster:
    def __init__(self, cleanup):
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="hyac-")))
        mongod = locate(MONGOD)
        self.nodes = [
            Mongo(self.folder / name, free_port(), program=mongod, options=TEST_OPTIONS)
            for name in "abc"
        ]
        for node in self.nodes:
            cleanup.callback(node.kill)
            node.listen()
        members = [{"_id": n, "host": node.address} for n, node in enumerate(self.nodes)]
        # One watcher is tied to this node, so it is never the primary that is killed.
        self.bystander = self.nodes[-1]
        members[-1]["priority"] = 0
        with self.nodes[0].client() as client:
            config = {"_id": "hyac", "members": members, "settings": ELECTIONS}
            client.admin.command("replSetInitiate", config)
        self.wait_until_whole()

        hosts = ",".join(node.address for node in self.nodes)
        self.mongo_url = f"mongodb://{hosts}/{DATABASE}?replicaSet=hyac"
        self.stack = cleanup.enter_context(running_stack(HYAC_MONGO_URL=self.mongo_url))
        environment = child_environment(self.stack.environment)
        second = Server(free_port(), self.folder / "server-2.log", environment, sys.executable)
        cleanup.callback(second.kill)
        second.start()
        self.servers = [self.stack.server, second]

    @property
    def logs(self):
        return [*self.stack.logs, self.servers[1].log]

    def primary(self, other_than=None):
        """Wait until a node takes writes, and return it."""
        nodes = [node for node in self.nodes if node is not other_than]
        return wait_until(
            lambda: next((node for node in nodes if _hello(node).get("isWritablePrimary")), None),
            what="a primary",
            interval=0.05,
        )

    def committing_server(self, *, arrives):
        """Hold up the next commit for a second, and return its server. The commit may be lost."""
        return wait_until(lambda: self._hold_commit(arrives), what="a server to commit")

    def _hold_commit(self, arrives):
        hold = {"failCommands": ["commitTransaction"], "appName": APP_NAME}
        hold |= {"blockConnection": True, "blockTimeMS": 1000, "closeConnection": not arrives}
        held = [{"$currentOp": {}}, {"$match": {"command.commitTransaction": 1}}]
        with self.primary().client() as client:
            admin = client.admin
            point = admin.command("configureFailPoint", "failCommand", mode={"times": 1}, data=hold)
            admin.command(
                {"waitForFailPoint": "failCommand", "timesEntered": point["count"] + 1},
                maxTimeMS=60_000,
            )
            # Its clock has not started, unlike that of any other commit under way.
            clients = [op["client"] for op in admin.aggregate(held) if "secs_running" not in op]
        # None if it was Celery's, or has gone on already.
        return next((server for server in self.servers if _addresses(server) & {*clients}), None)

    def wait_until_whole(self):
        def whole():
            answers = [_hello(node) for node in self.nodes]
            primaries = sum(answer.get("isWritablePrimary", False) for answer in answers)
            return (primaries, sum(answer.get("secondary", False) for answer in answers)) == (1, 2)

        wait_until(whole, what="a primary and two secondaries", interval=0.1)


def _hello(node):
    with contextlib.suppress(PyMongoError), MongoClient(node.url(), timeoutMS=1000) as client:
        return client.admin.command("hello")
    return {}


def _addresses(server):
    connections = psutil.Process(server.pid).net_connections()
    return {f"{each.laddr.ip}:{each.laddr.port}" for each in connections}
