"""Ports on loopback."""

from __future__ import annotations

import random
import socket

from hyac_site.stack import StackError

HOST = "127.0.0.1"
# Below the range that Linux and macOS give to outgoing connections, so that none of those
# takes the port of a service while it restarts.
CANDIDATES = range(15000, 32000)


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        # As servers do: connections that are still closing do not make a port busy.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


_handed_out: set[int] = set()


def free_port() -> int:
    """A port that nothing listens on, and that this process has not been given before."""
    for port in random.SystemRandom().sample(CANDIDATES, 200):
        if port not in _handed_out and is_free(port):
            _handed_out.add(port)
            return port
    raise StackError(f"no port from {CANDIDATES[0]} to {CANDIDATES[-1]} is free on {HOST}.")
