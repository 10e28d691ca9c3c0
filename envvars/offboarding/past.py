"""What an application's own variables were at each revision."""

from bisect import bisect_right
from collections import defaultdict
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
    query = {
        "application_pk": {"$in": [*pasts]},
        "action": {"$in": ["group.attach", "group.detach"]},
    }
    groups = set()
    for entry in database.find(AuditEntry, query, sort=[("revision", 1)]):
        pasts[entry.application_pk].attachments.append(entry)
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
        self._vault = state.vault
        # By revision, from the empty revision 0.
        self.times = [_BEFORE_ALL]
        # For each key, the revisions that changed it and what they left, still sealed.
        self._numbers: dict[str, list[int]] = defaultdict(lambda: [0])
        self._stored: dict[str, list[database.Document | None]] = defaultdict(lambda: [None])
        self._opened: dict[str, Definition] = {}
        self.attachments: list[AuditEntry] = []

    def add(self, revision: database.Document) -> None:
        self.times.append(revision["time"].replace(tzinfo=UTC))
        for change in revision["changes"]:
            if change["own"]:
                self._numbers[change["key"]].append(revision["number"])
                self._stored[change["key"]].append(change["after"])

    @property
    def keys(self) -> set[str]:
        return set(self._numbers)

    def revision(self, point: Point) -> int:
        if isinstance(point, int):
            return min(point, len(self.times) - 1)
        return bisect_right(self.times, point) - 1

    def definitions(self, key: str, start: int, end: int) -> Iterator[Definition | None]:
        """All that `key` was from one revision to another; None while it was no own variable."""
        numbers = self._numbers.get(key, [0])
        first, last = bisect_right(numbers, start) - 1, bisect_right(numbers, end)
        for stored in self._stored.get(key, [None])[first:last]:
            if stored and stored["value"] not in self._opened:
                self._opened[stored["value"]] = self._vault.open_definition(key, stored)
            yield self._opened[stored["value"]] if stored else None

    def groups(self, start: int, end: int) -> list[str]:
        """Those that were attached at any revision from one to another, the weakest first."""
        attached: list[str] = []
        for entry in self.attachments:
            group, attaches = entry.detail["group"], entry.action == "group.attach"
            if (entry.revision or 0) <= (end if attaches else start):
                attached = [name for name in attached if name != group] + [group] * attaches
        return attached
