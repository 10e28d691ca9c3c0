"""The gateway's Server-Sent Events. A listener ignores events that it does not know."""

from __future__ import annotations

import json
from collections.abc import Mapping

SNAPSHOT = "snapshot"
# Stands for the next snapshot, if the listener has asked for that. See patches.py.
PATCH = "patch"
# {"detail"}: the gateway cannot vouch for the last snapshot. The next snapshot ends the trouble.
INTERRUPTED = "interrupted"
# {"reason", "detail"}: the last event of a stream.
CLOSED = "closed"

REASON_DENIED = "denied"  # The token was revoked or expired, or the role was removed.
REASON_GONE = "gone"  # The application was deleted or archived.
REASON_EXPIRED = "expired"  # A workload did not renew its token: get one, and connect again.
REASON_SHUTDOWN = "shutdown"  # This server is stopping: connect again.

HEARTBEAT = b": heartbeat\n\n"
HEARTBEAT_SECONDS = 4.0
# A connection with no byte for this long has lost two heartbeats and is taken as dead.
SILENCE_SECONDS = 10.0


def encode(event: str, data: Mapping[str, object]) -> bytes:
    # ASCII only, because some clients also break lines at U+2028 and U+0085.
    return f"event: {event}\ndata: {json.dumps(data, separators=(',', ':'))}\n\n".encode()
