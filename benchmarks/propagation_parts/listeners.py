"""Listeners of the same weight: one socket each, a few lines of framing, and a decoder in C.

The systems' Python clients differ in cost by an order of magnitude, so with them the benchmark
would compare the clients. `take` is given what the socket had, and sets `ready` and `value`.
"""

import json
import socket
import struct
import uuid

import bson
from aetcd.rpc import rpc_pb2

from runtime_watcher.protocol import patches
from runtime_watcher.protocol.published import COLLECTION, PublishedReader
from runtime_watcher.protocol.snapshot import Snapshot
from runtime_watcher.sealing import Keyring

KEY = "CHANGING"


class Listener:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.ready, self.value = False, None
        self._buffer = b""

    def take(self, data):
        self._buffer += data
        while self._buffer and (used := self.parse(self._buffer)):
            self._buffer = self._buffer[used:]

    def parse(self, data):
        """Handle the first message in `data` and return its length, or 0 if it is not whole."""
        raise NotImplementedError


class Gateway(Listener):
    """It asks for patches, and checks and applies them with the watcher's own code."""

    query = f"?{patches.PARAMETER}={patches.VERSION}"

    def __init__(self, port, app_id, token):
        super().__init__(port)
        self._in_body, self._replica = False, None
        self.socket.sendall(
            f"GET /api/v1/applications/{app_id}/stream/{self.query} HTTP/1.1\r\n"
            f"Host: 127.0.0.1\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
        )

    def parse(self, data):
        if not self._in_body:
            assert data.startswith(b"HTTP/1.1 200"), data
            self._in_body = b"\r\n\r\n" in data
            return data.index(b"\r\n\r\n") + 4 if self._in_body else 0
        start = data.find(b"\r\n") + 2
        if start < 2 or len(data) < (end := start + int(data[:start], 16) + 2):
            return 0
        if data.startswith(b"event: patch\ndata: ", start):
            patch = json.loads(data[start + 19 : end].decode())
            self.value = self._replica.apply(patch).variables[KEY]
        elif data.startswith(b"event: snapshot\ndata: ", start):
            self.value = self.take_whole(json.loads(data[start + 22 : end].decode())).variables[KEY]
            self.ready = True
        return end

    def take_whole(self, data):
        self._replica = patches.Replica(Snapshot.from_json(data))
        return self._replica.snapshot


class WholeSnapshots(Gateway):
    """As a watcher of release 0.1."""

    query = ""

    def take_whole(self, data):
        return Snapshot.from_json(data)


class ChangeStream(Listener):
    """One change stream, by MongoDB's OP_MSG."""

    COMMENT = "a benchmark's listener"

    def __init__(self, port, database, collection, match):
        super().__init__(port)
        session = {"id": bson.Binary.from_uuid(uuid.uuid4())}
        self._common = {"$db": database, "lsid": session}
        self._collection = collection
        pipeline = [{"$changeStream": {"fullDocument": "updateLookup"}}, {"$match": match}]
        command = {"aggregate": collection, "pipeline": pipeline, "cursor": {}}
        self._send(command | {"comment": self.COMMENT})

    def _send(self, command):
        body = bson.encode(command | self._common)
        self.socket.sendall(struct.pack("<iiiiIB", 21 + len(body), 0, 0, 2013, 0, 0) + body)

    def parse(self, data):
        if len(data) < 4 or len(data) < (end := int.from_bytes(data[:4], "little")):
            return 0
        cursor = bson.decode(data[21:end])["cursor"]
        for event in cursor.get("nextBatch", ()):
            self.value = self.value_in(event["fullDocument"])
        self.ready = True
        self._send({"getMore": cursor["id"], "collection": self._collection, "maxTimeMS": 4000})
        return end

    def value_in(self, document):
        raise NotImplementedError


class Plain(ChangeStream):
    def __init__(self, port, database, app_id):
        super().__init__(port, database, "applications", {"documentKey._id": app_id})

    def value_in(self, document):
        return {entry["key"]: entry["value"] for entry in document["environment_variables"]}[KEY]


class Direct(ChangeStream):
    def __init__(self, port, database, app_id, keyring):
        super().__init__(port, database, COLLECTION, {"documentKey._id": app_id})
        self._reader = PublishedReader(app_id, Keyring.parse(keyring))

    def value_in(self, document):
        return self._reader.read(document).variables[KEY]


class Etcd(Listener):
    """One gRPC watch of a prefix, on an HTTP/2 connection of its own."""

    DATA, HEADERS, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 4, 6, 8
    ACKNOWLEDGED, END_OF_HEADERS = 1, 4

    def __init__(self, port, prefix):
        super().__init__(port)
        headers = {
            b":method": b"POST",
            b":scheme": b"http",
            b":path": b"/etcdserverpb.Watch/Watch",
            b":authority": b"127.0.0.1",
            b"content-type": b"application/grpc",
            b"te": b"trailers",
        }
        literals = (b"\0%c%b%c%b" % (len(k), k, len(v), v) for k, v in headers.items())
        watch = {"key": f"{prefix}/".encode(), "range_end": f"{prefix}0".encode()}
        request = rpc_pb2.WatchRequest(create_request=watch).SerializeToString()
        self.socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        # Windows so wide that they never need to be opened again.
        self._send(self.SETTINGS, 0, 0, struct.pack(">HI", 4, 2**30))
        self._send(self.WINDOW_UPDATE, 0, 0, struct.pack(">I", 2**30))
        self._send(self.HEADERS, self.END_OF_HEADERS, 1, b"".join(literals))
        self._send(self.DATA, 0, 1, struct.pack(">BI", 0, len(request)) + request)

    def _send(self, kind, flags, stream, payload):
        header = len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream)
        self.socket.sendall(header + payload)

    def parse(self, data):
        if len(data) < 9 or len(data) < (end := 9 + int.from_bytes(data[:3], "big")):
            return 0
        kind, flags = data[3], data[4]
        if kind == self.DATA:
            # A message this small comes in one frame, after gRPC's five bytes of length.
            for event in rpc_pb2.WatchResponse.FromString(data[14:end]).events:
                self.value = event.kv.value.decode()
            self.ready = True
        elif kind in (self.SETTINGS, self.PING) and not flags & self.ACKNOWLEDGED:
            self._send(kind, self.ACKNOWLEDGED, 0, data[9:end] if kind == self.PING else b"")
        return end
