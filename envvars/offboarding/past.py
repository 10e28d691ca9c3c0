"""What an application's own variables were at each revision."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

from applications import database
from applications.models import AuditEntry
from envvars.changes import Definition
from envvars.models import Revision
from envvars.offboarding.sightings import Point
from envvars.state import State

_BEFORE_ALL = datetime.min.replace(tzinfo=UTC)


class Past:
    def __init__(self, state: State) -> None:
        self._vault = state.vault
        # By revision, from the empty revision 0.
        self.times = [_BEFORE_ALL]
        # For each key, the revisions that changed it and what they left, still sealed.
        self._numbers: dict[str, list[int]] = defaultdict(lambda: [0])
        self._stored: dict[str, list[database.Document | None]] = defaultdict(lambda: [None])
        self._opened: dict[str, Definition] = {}
        for row in database.collection(Revision).find(
            {"application_id": state.head.pk},
            ["number", "time", "changes.key", "changes.own", "changes.after"],
            sort=[("number", 1)],
        ):
            self.times.append(row["time"].replace(tzinfo=UTC))
            for change in row["changes"]:
                if change["own"]:
                    self._numbers[change["key"]].append(row["number"])
                    self._stored[change["key"]].append(change["after"])
        query = {
            "application_pk": state.head.pk,
            "action": {"$in": ["group.attach", "group.detach"]},
        }
        self._attachments = list(database.find(AuditEntry, query, sort=[("revision", 1)]))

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

    def groups(self, start: int, end: int) -> set[str]:
        """Those that were attached at any revision from one to another."""
        attached = set()
        for entry in self._attachments:
            if entry.action == "group.attach" and (entry.revision or 0) <= end:
                attached.add(entry.detail["group"])
            elif entry.action == "group.detach" and (entry.revision or 0) <= start:
                attached.discard(entry.detail["group"])
        return attached
