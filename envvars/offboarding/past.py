"""What an application's own variables were at each revision."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from applications.models import AuditEntry
from applications.mongo import database
from envvars.models import Revision
from envvars.offboarding.sightings import Point
from envvars.values.changes import Definition
from envvars.values.state import State

_BEFORE_ALL = datetime.min.replace(tzinfo=UTC)


def pasts_of(states: Mapping[Any, State], pks: Iterable[Any]) -> dict[Any, "Past"]:
    """Of these applications and of every group that they ever had, in two queries."""
    pasts = {pk: Past(states[pk]) for pk in pks if pk in states}
    groups = set()
    # Of every application: these are few, and naming applications would read all their entries.
    query = {"action": {"$in": ["group.attach", "group.detach"]}}
    for entry in database.find(AuditEntry, query, sort=[("revision", 1)]):
        if past := pasts.get(entry.application_pk):
            past.attachments.append(entry)
            groups.add(entry.detail["group"])
    pasts |= {pk: Past(state) for pk, state in states.items() if state.application.app_id in groups}
    for row in database.collection(Revision).find(
        {"application_id": {"$in": [*pasts]}},
        ["application_id", "number", "time", "changes.key", "changes.own", "changes.after"],
        sort=[("application_id", 1), ("number", 1)],
    ):
        pasts[row["application_id"]].add(row)
    return pasts


class Past:
    def __init__(self, state: State) -> None:
        self._vault, self._own, self._loaded = state.vault, state.contents.own, state.head.revision
        # By revision, from the empty revision 0.
        self.times = [_BEFORE_ALL]
        # For each key, the revisions that changed it and what they left, still sealed.
        self._numbers: dict[str, list[int]] = {}
        self._stored: dict[str, list[database.Document | None]] = {}
        self._opened: dict[str, Definition] = {}
        self.has_templates = False
        self.attachments: list[AuditEntry] = []

    def add(self, revision: database.Document) -> None:
        self.times.append(revision["time"].replace(tzinfo=UTC))
        for change in revision["changes"]:
            if change["own"]:
                key, after = change["key"], change["after"]
                self._numbers.setdefault(key, [0]).append(revision["number"])
                self._stored.setdefault(key, [None]).append(after)
                if after and "template" in after:
                    self.has_templates = True

    @property
    def keys(self) -> set[str]:
        return set(self._numbers)

    @property
    def stands_alone(self) -> bool:
        """Whether a value never took anything in from another variable, or from a group."""
        return not self.has_templates and not self.attachments

    def revision(self, point: Point) -> int:
        if isinstance(point, int):
            return min(point, len(self.times) - 1)
        return bisect_right(self.times, point) - 1

    def definitions(self, key: str, start: int, end: int) -> list[Definition | None]:
        """All that `key` was from one revision to another; None while it was no own variable."""
        if not (numbers := self._numbers.get(key)):
            return [None]
        if numbers[-1] <= start <= end <= self._loaded:
            # The usual case: it has not changed since.
            return [self._own.get(key)]
        first, last = bisect_right(numbers, start) - 1, bisect_right(numbers, end)
        return [self._definition(key, at) for at in range(first, last)]

    def plain_until(self, end: int) -> Iterator[tuple[str, Definition]]:
        """Every plain value up to a revision. It opens no secret."""
        for key, stored in self._stored.items():
            for at in range(1, bisect_right(self._numbers[key], end)):
                sealed = stored[at]
                if sealed and not sealed["secret"] and (plain := self._definition(key, at)):
                    yield key, plain

    def new_in(self, revision: int, keys: Iterable[str]) -> Iterator[tuple[str, Definition]]:
        """Only new values: a secret's description can be edited without seeing it."""
        for key in keys:
            numbers = self._numbers.get(key, [0])
            at = bisect_right(numbers, revision) - 1
            if numbers[at] == revision and (after := self._definition(key, at)):
                before = self._definition(key, at - 1)
                if not before or before.value != after.value:
                    yield key, after

    def _definition(self, key: str, at: int) -> Definition | None:
        if not at or not (stored := self._stored[key][at]):
            return None
        numbers = self._numbers[key]
        # The latest is open already, unless it was written after the state was loaded.
        if at == len(numbers) - 1 and numbers[at] <= self._loaded:
            return self._own.get(key)
        if stored["value"] not in self._opened:
            self._opened[stored["value"]] = self._vault.open_definition(key, stored)
        return self._opened[stored["value"]]

    def groups(self, start: int, end: int) -> list[str]:
        """Those that were attached at any revision from one to another, the weakest first."""
        attached: list[str] = []
        for entry in self.attachments:
            group, attaches = entry.detail["group"], entry.action == "group.attach"
            if (entry.revision or 0) <= (end if attaches else start):
                attached = [name for name in attached if name != group] + [group] * attaches
        return attached
