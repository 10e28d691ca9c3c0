"""The variables that this process was given, what they replaced, and which are stale in it."""

from __future__ import annotations

from runtime_watcher.agent import environ

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping

# A program that looks up endless names must not make us grow with it.
_MAX_NAMES_SEEN = 10_000


class Variables:
    def __init__(self) -> None:
        self.current: dict[str, str] = {}
        # For each name that holds a value of ours, what comes back when it is deleted.
        self._own: dict[bytes, bytes | None] = {}
        self._changed: set[bytes] = set()
        self._overridden: Collection[bytes] = ()
        # Set once the program reads its variables by a way that shows no names.
        self.read_elsewhere = False

    def adopt(self, inherited: Mapping[bytes, bytes | None], overridden: Collection[bytes]) -> None:
        """Take over names that were inherited with a value of ours, perhaps a stale one.

        The first snapshot spares the `overridden`, as in `DATABASE_URL=... python migrate.py`.
        """
        self._own.update(inherited)
        self._overridden = overridden

    def apply(self, variables: dict[str, str]) -> None:
        with environ.locked():
            self._apply(variables)

    def _apply(self, variables: dict[str, str]) -> None:
        previous, present = self.current, environ.data()
        changes: dict[bytes, bytes | None] = {
            key.encode(): value.encode()
            for key, value in variables.items()
            if previous.get(key) != value
        }
        for name in changes:
            self._own.setdefault(name, present.get(name))
        for name in self._overridden:
            changes.pop(name, None)
        self._overridden = ()
        if len(self._own) > len(variables):
            for name in [name for name in self._own if name.decode() not in variables]:
                changes[name] = self._own.pop(name)
        changes = {name: value for name, value in changes.items() if present.get(name) != value}
        if changes:
            environ.apply(changes)
            self._changed.update(changes)
        self.current = variables

    def restore(self, key: str) -> None:
        """Put our value back, where the program has written its own over it."""
        with environ.locked():
            name, value = key.encode(), self.current.get(key)
            if value is not None and environ.data().get(name) != value.encode():
                environ.apply({name: value.encode()})

    def stale(self) -> set[str]:
        """Keys whose value has changed since the program last read them by name."""
        present, seen = environ.data(), environ.seen.copy()
        return {
            name.decode() for name in self._changed & seen.keys() if seen[name] != present.get(name)
        }

    def reads(self, covered: Collection[str]) -> dict[str, list[str]]:
        """The read-tracking part of a report. A callback takes care of the `covered` keys."""
        present, seen = environ.data(), environ.seen.copy()
        read = {key for key in self.current if key.encode() in seen or key in covered}
        perhaps_stale = {
            name.decode()
            for whole in environ.seen_whole
            for name in self._changed - seen.keys()
            if whole.get(name) != present.get(name)
        }
        unknown = environ.seen_whole or self.read_elsewhere
        return {
            "read": sorted(read),
            "never_read": [] if unknown else sorted(self.current.keys() - read),
            "restart_needed": sorted(self.stale().difference(covered)),
            "may_need_restart": sorted(perhaps_stale.difference(covered)),
        }

    def tidy(self) -> None:
        environ.tidy()
        if len(environ.seen) > _MAX_NAMES_SEEN:
            for name in environ.seen.copy().keys() - self._own.keys() - self._changed:
                del environ.seen[name]
