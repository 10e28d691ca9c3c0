"""A client of the gateway's event stream."""

import json
import socket
from http.client import HTTPConnection

from tests.support.waiting import TIMEOUT


class Stream:
    """Reads nothing until it is asked to. A heartbeat is the event ("heartbeat", None)."""

    def __init__(self, port, app_id="shop", token=None, headers=(), receive_buffer=None, query=""):
        self._connection = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
        self._connection.sock = self._socket = socket.socket()
        self._socket.settimeout(TIMEOUT)
        if receive_buffer:
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        self._socket.connect(("127.0.0.1", port))
        headers = {"Accept": "text/event-stream", **dict(headers)}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        path = f"/api/v1/applications/{app_id}/stream/{query}"
        self._connection.request("GET", path, headers=headers)
        self._response = None

    @property
    def response(self):
        self._response = self._response or self._connection.getresponse()
        return self._response

    def problem(self):
        assert self.response.headers["Content-Type"] == "application/problem+json"
        return json.load(self.response)

    def read(self):
        """The next event and its data, or None at the end."""
        assert self.response.status == 200, self.response.read()
        fields = {}
        while line := self.response.readline().decode().rstrip("\n"):
            name, _, value = line.partition(": ")
            fields[name] = value
        if "event" in fields:
            return fields["event"], json.loads(fields["data"])
        return ("heartbeat", None) if fields else None

    def next(self, kind, skipping=()):
        """The data of the next event, which must be of this kind."""
        __tracebackhide__ = True
        for _ in range(TIMEOUT // 3):
            event = self.read()
            if not event or event[0] not in ("heartbeat", *skipping):
                break
        assert event, f"the stream ended before a {kind} event"
        assert event[0] == kind, event
        return event[1]

    def snapshot(self):
        """The next snapshot. A loaded machine may cause an interruption before it."""
        return self.next("snapshot", skipping=["interrupted"])

    def reach(self, revision):
        """The snapshots up to the one with this revision."""
        seen = [self.snapshot()]
        while seen[-1]["revision"] != revision:
            seen.append(self.snapshot())
        return seen

    def close(self):
        if self._response:
            self._response.close()
        self._connection.close()
        self._socket.close()
