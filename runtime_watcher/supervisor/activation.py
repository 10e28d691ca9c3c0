"""Sockets that are passed as systemd passes them: from descriptor 3 up, with LISTEN_FDS."""

from __future__ import annotations

import fcntl
import os
import signal
import socket
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from runtime_watcher.errors import Misconfigured

_FIRST = 3


def gather(container: dict[str, str], addresses: Iterable[tuple[str, int]]) -> list[int]:
    """Those that we were passed, then one for each address. Only the command will get them."""
    passed = []
    if container.get("LISTEN_PID") == str(os.getpid()):
        del container["LISTEN_PID"]
        try:
            for descriptor in range(_FIRST, _FIRST + int(container.pop("LISTEN_FDS", "0"))):
                os.set_inheritable(descriptor, False)
                passed.append(descriptor)
        except (OSError, ValueError):
            raise Misconfigured(
                "LISTEN_FDS is not the number of sockets that were passed"
            ) from None
    opened = [_listen(*address) for address in addresses]
    if passed and "LISTEN_FDNAMES" in container:
        container["LISTEN_FDNAMES"] += ":unknown" * len(opened)
    return passed + opened


def spawn(
    program: str,
    arguments: Sequence[str],
    environ: Mapping[bytes, bytes],
    sockets: Sequence[int],
    reset_signals: Iterable[int],
) -> int:
    """By a fork, because LISTEN_PID must be the child's own pid, which posix_spawn tells late."""

    def become_the_program() -> NoReturn:
        try:
            os.setpgid(0, 0)
            for number in reset_signals:
                signal.signal(number, signal.SIG_DFL)
            # Out of the way first, since one may be where another must go.
            clear = _FIRST + len(sockets)
            moved = [fcntl.fcntl(each, fcntl.F_DUPFD_CLOEXEC, clear) for each in sockets]
            for place, descriptor in enumerate(moved, _FIRST):
                os.dup2(descriptor, place)
            passing = {b"LISTEN_PID": b"%d" % os.getpid(), b"LISTEN_FDS": b"%d" % len(sockets)}
            os.execve(program, list(arguments), {**environ, **passing})
        except OSError as error:
            os.write(2, os.fsencode(f"hyac-watch: error: cannot run {program}: {error.strerror}\n"))
        finally:
            os._exit(126)

    pid = os.fork() or become_the_program()
    with suppress(OSError):  # Whichever of us runs first.
        os.setpgid(pid, pid)
    return pid


def _listen(host: str, port: int) -> int:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server(
            (host, port), family=family, backlog=socket.SOMAXCONN, dualstack_ipv6=host == "::"
        )
    except (OSError, ValueError) as error:
        raise Misconfigured(f"--listen cannot listen on port {port}: {error}") from None
    return listener.detach()
