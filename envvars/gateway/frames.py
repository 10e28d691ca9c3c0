"""Events, encoded once and shared by every listener."""

from dataclasses import dataclass, field

from envvars.web.handover import Message
from runtime_watcher.protocol import events
from runtime_watcher.protocol.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Frame:
    message: Message = field(repr=False)
    # A snapshot's frame has the snapshot; any other says in `detail` what is wrong.
    snapshot: Snapshot | None = None
    detail: str = ""


def of_snapshot(snapshot: Snapshot) -> Frame:
    return Frame(_body(events.encode(events.SNAPSHOT, snapshot.to_json())), snapshot)


def interrupted(detail: str) -> Frame:
    return Frame(_body(events.encode(events.INTERRUPTED, {"detail": detail})), detail=detail)


def closed(reason: str, detail: str) -> Frame:
    event = events.encode(events.CLOSED, {"reason": reason, "detail": detail})
    return Frame(_body(event, more=False), detail=detail)


def _body(body: bytes, more: bool = True) -> Message:
    return {"type": "http.response.body", "body": body, "more_body": more}


HEARTBEAT = Frame(_body(events.HEARTBEAT))
NO_MONGODB = interrupted("The server has lost MongoDB, and is trying to reach it again.")
UNPUBLISHED = interrupted("Nothing is published for this application. Is a restore under way?")
SHUTDOWN = closed(events.REASON_SHUTDOWN, "This server is stopping. Connect again.")
