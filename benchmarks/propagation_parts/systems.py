"""What is compared. Each has a durable `write`, a `crowd` of watchers, and its `processes`."""

import contextlib
import http.client
import json
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import grpc
import pymongo
from aetcd.rpc import rpc_pb2, rpc_pb2_grpc

from hyac_site.stack import programs, site
from hyac_site.stack.child import Child
from hyac_site.stack.files import read_variables
from hyac_site.stack.mongo import Mongo
from hyac_site.stack.ports import HOST, free_port
from hyac_site.stack.redis import Redis
from propagation_parts import listeners
from propagation_parts.crowd import Crowd
from propagation_parts.listeners import KEY
from runtime_watcher.protocol.published import COLLECTION
from tests.support.api import Api
from tests.support.environment import server_environment
from tests.support.processes import child_environment
from tests.support.programs import ETCD

DATABASE = "hyac_benchmark"


def variables(count):
    return {KEY: "0", **{f"VARIABLE_{number:04}": "v" * 32 for number in range(count - 1)}}


@contextlib.contextmanager
def services():
    """MongoDB, Redis, two server processes and etcd, on loopback and in a throwaway folder."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hyac-benchmark-")))
        mongo = Mongo(folder / "mongo", free_port(), program=programs.locate(programs.MONGOD))
        redis = Redis(folder / "redis", free_port(), program=programs.locate(programs.REDIS))
        port, etcd_port = free_port(), free_port()
        environment = child_environment(
            server_environment(folder, mongo.url(DATABASE), redis.url(), port)
        )
        server = site.Server(port, folder / "server.log", environment, sys.executable)
        second = site.Server(free_port(), folder / "second.log", environment, sys.executable)
        etcd = _etcd(folder, etcd_port)
        for process in mongo, redis, server, second, etcd:
            stack.callback(process.kill)

        mongo.start(), redis.start(), etcd.spawn()
        arguments = ["hyac_site", "bootstrap", str(folder / "client.env")]
        site.SiteProcess("The set-up", arguments, server.log, environment, sys.executable).run()
        server.start()
        yield SimpleNamespace(
            mongo=mongo,
            server=server,
            second=second,
            etcd=etcd,
            etcd_port=etcd_port,
            keyring=environment["HYAC_KEYRING"],
            api=Api(server.url, read_variables(folder / "client.env")["HYAC_TOKEN"]),
            client=stack.enter_context(pymongo.MongoClient(mongo.url(), w="majority")),
            channel=stack.enter_context(
                grpc.insecure_channel(f"{HOST}:{etcd_port}", [("grpc.enable_http_proxy", 0)])
            ),
        )


def _etcd(folder, port):
    clients, peers = f"http://{HOST}:{port}", f"http://{HOST}:{free_port()}"
    command = [programs.locate(ETCD), "--data-dir", str(folder / "etcd")]
    command += ["--listen-client-urls", clients, "--advertise-client-urls", clients]
    command += ["--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers]
    command += ["--initial-cluster", f"default={peers}"]
    return Child("etcd", command, folder / "etcd.log")


@contextlib.contextmanager
def _change_streams(running, count, listener, *arguments):
    """A crowd on MongoDB, whose change streams end with it.

    Those of a closed socket would go on waiting for seconds, and slow the next system's writes.
    """
    with Crowd.of(count, listener, running.mongo.port, *arguments) as crowd:
        yield crowd
    admin = running.client.admin
    left = [
        {"$currentOp": {"idleCursors": True}},
        {"$match": {"cursor.originatingCommand.comment": listener.COMMENT}},
    ]
    while sessions := [row["lsid"] for row in admin.aggregate(left)]:
        admin.command("killSessions", sessions)


class Gateway:
    """A write token's POST, with sealing, history and audit, followed through `stream/`."""

    name = "Hyac Env, gateway"
    listener = listeners.Gateway

    def __init__(self, running, count=50):
        self.running = running
        self.processes = {"server": running.server.pid, "store": running.mongo.pid}
        self.app_id = running.api.create_application(variables(count))
        self.token = running.api.create_token(self.app_id, "write")["token"]
        self._http = http.client.HTTPConnection(HOST, running.server.port)

    def write(self, value):
        self._http.request(
            "POST",
            f"/api/v1/applications/{self.app_id}/changes/",
            json.dumps({"set": {KEY: value}}).encode(),
            {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"},
        )
        answer = self._http.getresponse()
        body = answer.read()
        assert answer.status == 200, body

    def crowd(self, count):
        # The server may have closed the writer's idle connection.
        self._http.close()
        port = self.running.server.port
        return Crowd.of(count, self.listener, port, self.app_id, self.token)


class WholeSnapshots(Gateway):
    name = "Hyac Env, gateway, whole snapshots"
    listener = listeners.WholeSnapshots


class Direct(Gateway):
    name = "Hyac Env, direct"

    def crowd(self, count):
        self._http.close()
        arguments = DATABASE, self.app_id, self.running.keyring
        return _change_streams(self.running, count, listeners.Direct, *arguments)


class Elsewhere(Gateway):
    """The watchers are on another server than the one that takes the write."""

    name = "Hyac Env, gateway of a second server"

    @contextlib.contextmanager
    def crowd(self, count):
        self._http.close()
        second = self.running.second
        # Only for this turn, since it would take processor time from the other systems.
        second.start()
        try:
            with Crowd.of(count, listeners.Gateway, second.port, self.app_id, self.token) as crowd:
                yield crowd
        finally:
            second.stop()


class Real(Gateway):
    name = "Hyac Env, real `watch_env` and child"

    def crowd(self, count):
        assert count == 1
        self._http.close()
        return Crowd.real(self.running.api.watcher_environment(self.app_id))


class Plain:
    """One raw update, and a change stream for each watcher."""

    name = "Plain design"

    def __init__(self, running):
        self.processes = {"store": running.mongo.pid}
        self._running = running
        self._rows = running.client["plain"]["applications"]
        entries = [{"key": key, "value": value} for key, value in variables(50).items()]
        self._rows.insert_one({"_id": "shop", "environment_variables": entries})

    def write(self, value):
        self._rows.update_one({"_id": "shop"}, {"$set": {"environment_variables.0.value": value}})

    def crowd(self, count):
        return _change_streams(self._running, count, listeners.Plain, "plain", "shop")


class Transaction:
    """The floor: a write's five documents, ready made, with no server, reads or other indexes."""

    name = "The transaction alone"

    def __init__(self, running):
        self.processes = {"store": running.mongo.pid}
        self._running, self._client = running, running.client
        Gateway(running).write("1")
        real = running.client[DATABASE]

        def newest(name, field="_id"):
            return real[name].find_one({}, {"_id": False}, sort=[(field, -1)])

        self._added = {name: newest(name) for name in ("hyac_revisions", "hyac_audit")}
        self._replaced = {name: newest(name) for name in ("hyac_variables", "hyac_heads")}
        self._replaced["applications"] = published = newest(COLLECTION, "published_at")
        self._entry = next(e for e in published["environment_variables"] if e["key"] == KEY)
        self.write("0")

    def write(self, value):
        self._entry["value"] = value
        writes = [pymongo.InsertOne({**row}, f"floor.{name}") for name, row in self._added.items()]
        writes += [
            pymongo.ReplaceOne({"_id": "shop"}, row | {"n": value}, True, namespace=f"floor.{name}")
            for name, row in self._replaced.items()
        ]
        with self._client.start_session() as session, session.start_transaction():
            self._client.bulk_write(writes, session=session)

    def crowd(self, count):
        return _change_streams(self._running, count, listeners.Plain, "floor", "shop")


class Etcd:
    """A key for each variable, so a watcher gets only the one that changed."""

    name = "etcd"

    def __init__(self, running):
        self.processes = {"store": running.etcd.pid}
        self._port = running.etcd_port
        self._store = rpc_pb2_grpc.KVStub(running.channel)
        for key, value in variables(50).items():
            self.write(value, key)

    def write(self, value, key=KEY):
        request = rpc_pb2.PutRequest(key=f"shop/{key}".encode(), value=value.encode())
        self._store.Put(request, timeout=60, wait_for_ready=True)

    def crowd(self, count):
        return Crowd.of(count, listeners.Etcd, self._port, "shop")
