"""Keeps two generations of a server, each of which takes itself for the only one, from clashing."""

from __future__ import annotations

import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from typing import Any

    from runtime_watcher.agent.link import Message

_CLOSE = (b"connection", b"close")

# The Unix sockets that both listen on, and the processes of the other generation.
_paths: Collection[str] = ()
_hidden: Collection[int] = ()
_overlapping = _leaving = False


class _Guarded:
    """No function, because pathlib before 3.10 keeps it in a class, where one would be bound."""

    def __init__(self, call: Callable[..., None], stands_in: Callable[..., bool]) -> None:
        self.__wrapped__, self.__name__ = call, call.__name__
        self._stands_in = stands_in

    def __call__(self, *arguments: Any, **options: Any) -> None:
        if options or not self._stands_in(*arguments):
            self.__wrapped__(*arguments, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unguarded, (self.__name__,)


def follow(handover: Message | None) -> None:
    global _paths, _hidden, _overlapping, _leaving
    if handover is None:
        _paths = _hidden = ()
        if _overlapping:
            _restore_pid_file()
        _overlapping = False
        return
    _overlapping, _hidden = True, handover["hidden"]
    _paths = {name for name in handover["addresses"] if name.startswith("/")}
    if _paths:
        _guard("unlink", _is_shared)
        _guard("remove", _is_shared)
    if _hidden:
        _guard("kill", _deny_the_other)
    if handover["leaving"] and not _leaving:
        _leaving = True
        _let_connections_go()


def _let_connections_go() -> None:
    """A client that is told to close loses nothing. One whose connection is closed under it may."""
    for config in _instances("uvicorn.config", "Config"):
        getattr(config, "encoded_headers", []).append(_CLOSE)
    if response := _loaded("gunicorn.http.wsgi", "Response"):
        response.should_close = lambda _: True
    # Not by lowering the limit on requests, at which HTTP/2 drops the request that it has just got.
    if protocol := _loaded("hypercorn.protocol.h11", "H11Protocol"):
        protocol.keep_alive_requests = property(lambda _: sys.maxsize, lambda *_: None)
    task = _loaded("waitress.task", "Task")
    if build := getattr(task, "build_response_header", None):

        def as_if_asked_to_close(self: Any) -> Any:
            self.request.headers["CONNECTION"] = "close"
            return build(self)

        task.build_response_header = as_if_asked_to_close


def _guard(name: str, stands_in: Callable[..., bool]) -> None:
    call = getattr(os, name)
    if not isinstance(call, _Guarded):
        setattr(os, name, _Guarded(call, stands_in))
        if call in os.supports_dir_fd:  # shutil.rmtree asks.
            os.supports_dir_fd.add(getattr(os, name))


def _unguarded(name: str) -> Any:
    return getattr(os, name)


def _is_shared(path: Any) -> bool:
    """The new one removes the file to make room, and the old one to clear up."""
    return bool(_paths) and os.path.abspath(os.fsdecode(path)) in _paths


def _deny_the_other(pid: int, number: int) -> bool:
    """A server that finds a living process in its pid file will not start."""
    if number == 0 and pid in _hidden:
        raise ProcessLookupError(3, "No such process")
    return False


def _restore_pid_file() -> None:
    """A generation that has failed took gunicorn's along."""
    for file in _instances("gunicorn.pidfile", "Pidfile"):
        if file.pid == os.getpid():
            try:
                file.create(file.pid)
            except (OSError, RuntimeError):
                continue


def _loaded(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, None)


def _instances(module: str, name: str) -> list[Any]:
    kind = _loaded(module, name)
    return [each for each in gc.get_referrers(kind) if type(each) is kind] if kind else []
