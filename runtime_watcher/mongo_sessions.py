"""Keeps a connection that was opened while mongod was starting from failing for good.

With `directConnection=true`, the driver connects to a member that cannot be read yet. It takes that
connection to have no sessions, keeps it in its pool, and refuses every transaction and causal read
that draws it from then on. So only the server's own word on sessions counts here.
"""

from __future__ import annotations

from pymongo.synchronous.pool import Connection


def install() -> None:
    Connection.supports_sessions = property(_has_sessions, lambda *_: None)  # type: ignore[assignment]


def _has_sessions(connection: Connection) -> bool:
    # It is set by the handshake.
    return getattr(connection, "logical_session_timeout_minutes", None) is not None
