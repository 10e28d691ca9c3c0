"""What an application's own variables were at each revision."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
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
        self._state = state
        # By revision, from the empty revision 0.
        self.times = [_BEFORE_ALL]
        # For each key, the revisions that changed it and what they left, still sealed.
        self._numbers: dict[str, list[int]] = defaultdict(lambda: [0])
        self._stored: dict[str, list[database.Document | None]] = defaultdict(lambda: [None])
        self._opened: dict[str, Definition] = {}
        self.has_templates = False
        self.attachments: list[AuditEntry] = []

    def add(self, revision: database.Document) -> None:
        self.times.append(revision["time"].replace(tzinfo=UTC))
        for change in revision["changes"]:
            if change["own"]:
                self._numbers[change["key"]].append(revision["number"])
                self._stored[change["key"]].append(change["after"])
                self.has_templates |= "template" in (change["after"] or ())

    @property
    def keys(self) -> set[str]:
        return set(self._numbers)

    def revision(self, point: Point) -> int:
        if isinstance(point, int):
            return min(point, len(self.times) - 1)
        return bisect_right(self.times, point) - 1

    def definitions(self, key: str, start: int, end: int) -> list[Definition | None]:
        """All that `key` was from one revision to another; None while it was no own variable."""
        if not (numbers := self._numbers.get(key)):
            return [None]
        if numbers[-1] <= start <= end <= self._state.head.revision:
            # The usual case: it has not changed since.
            return [self._state.contents.own.get(key)]
        first, last = bisect_right(numbers, start) - 1, bisect_right(numbers, end)
        return [self._definition(key, at) for at in range(first, last)]

    def _definition(self, key: str, at: int) -> Definition | None:
        numbers, state = self._numbers[key], self._state
        # The latest is open already, unless it was written after the state was loaded.
        if at == len(numbers) - 1 and numbers[at] <= state.head.revision:
            return state.contents.own.get(key)
        if not (stored := self._stored[key][at]):
            return None
        if stored["value"] not in self._opened:
            self._opened[stored["value"]] = state.vault.open_definition(key, stored)
        return self._opened[stored["value"]]

    def groups(self, start: int, end: int) -> list[str]:
        """Those that were attached at any revision from one to another, the weakest first."""
        attached: list[str] = []
        for entry in self.attachments:
            group, attaches = entry.detail["group"], entry.action == "group.attach"
            if (entry.revision or 0) <= (end if attaches else start):
                attached = [name for name in attached if name != group] + [group] * attaches
        return attached
