"""A report's body, checked and turned into what the store takes.

The serializers' own fields judge each value, but a container's workers mostly say the same, so a
part is judged only where it differs from the one before.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rest_framework.exceptions import ValidationError
from rest_framework.fields import Field, empty

from applications.errors import Invalid
from envvars.fleet.instance import position_of
from envvars.fleet.report_fields import InstanceReportSerializer, KnownSerializer, ReportsSerializer
from runtime_watcher.protocol.briefs import IDENTITY, READS, STANDING, without_defaults
from runtime_watcher.protocol.reports import MAX_INSTANCES_PER_REPORT, RUNNING

_FIELDS: dict[str, Field[Any, Any, Any, Any]] = {
    **InstanceReportSerializer().fields,
    **KnownSerializer().fields,
    **ReportsSerializer().fields,
}
_SHARED = tuple(name for name in IDENTITY if name != "pid")
_encode = json.JSONEncoder(separators=(",", ":")).encode


class Update(NamedTuple):
    """Either instances that are known by `receipt`, or one that is told of in full."""

    ids: list[str]
    receipt: str
    # Names in `Report.texts`. Empty where that part stays.
    cohort: str
    reads: str
    identity: str = ""
    position: str = ""
    age_milliseconds: int = 0


@dataclass
class Report:
    updates: list[Update] = field(default_factory=list)
    # Standings and reads as JSON, each under a name that is made from its content.
    texts: dict[str, str] = field(default_factory=dict)
    wants_receipts: bool = False

    @property
    def size(self) -> int:
        return sum(len(update.ids) for update in self.updates)

    @property
    def may_have_news(self) -> bool:
        return bool(self.texts) or not self.updates


def read(body: object) -> Report:
    """Raises Invalid. Unknown fields are ignored, so a newer watcher can report here."""
    body = _object(body, "body")
    _checked(body, ["version"], "")
    reader = _Reader(Report(wants_receipts="known" in body))
    for index, entry in enumerate(_list(body.get("instances"), "instances")):
        reader.take_whole(entry, f"instances.{index}.")
    for index, entry in enumerate(_list(body.get("known", []), "known")):
        reader.take_known(entry, f"known.{index}.")
    return reader.report


class _Reader:
    def __init__(self, report: Report) -> None:
        self.report = report
        self._size = 0
        self._last: dict[Sequence[str], tuple[list[Any], dict[str, Any], str]] = {}

    def take_whole(self, entry: object, path: str) -> None:
        entry = _object(entry, path)
        own = _checked(entry, ("id", "pid", "age"), path)
        shared, _ = self._part(entry, _SHARED, path)
        update = Update(
            [own["id"]],
            "",
            self._part(entry, STANDING, path)[1],
            self._part(entry, READS, path)[1],
            _encode({**shared, "pid": own["pid"]}),
            position_of(shared["hostname"], own["pid"], own["id"]),
            round(1000 * own.get("age", 0)),
        )
        self._add(update)

    def take_known(self, entry: object, path: str) -> None:
        entry = _object(entry, path)
        own = _checked(entry, ("ids", "receipt"), path)
        cohort, reads = (
            self._part(_object(entry[part], path + part), names, f"{path}{part}.")[1]
            if part in entry
            else ""
            for part, names in (("standing", STANDING), ("reads", READS))
        )
        self._add(Update(own["ids"], own["receipt"], cohort, reads))

    def _add(self, update: Update) -> None:
        self._size += len(update.ids)
        if self._size > MAX_INSTANCES_PER_REPORT:
            raise Invalid({"known": f"a report has at most {MAX_INSTANCES_PER_REPORT} instances"})
        self.report.updates.append(update)

    def _part(
        self, entry: Mapping[str, Any], names: Sequence[str], path: str
    ) -> tuple[dict[str, Any], str]:
        """Its fields, and its name if it is kept by one."""
        given = [entry.get(name, empty) for name in names]
        if names not in self._last or self._last[names][0] != given:
            part = without_defaults(_checked(without_defaults(entry, names), names, path), names)
            self._last[names] = given, part, "" if names is _SHARED else self._keep(part)
        return self._last[names][1:]

    def _keep(self, part: Mapping[str, Any]) -> str:
        text = _encode(part)
        name = hashlib.blake2b(text.encode(), digest_size=10).hexdigest()
        if "revision" in part:
            # So that the store's scripts need not parse a standing.
            name = f"{part.get('state', RUNNING)}:{part['revision']}:{name}"
        self.report.texts[name] = text
        return name


def _checked(entry: Mapping[str, Any], names: Sequence[str], path: str) -> dict[str, Any]:
    found = {}
    for name in names:
        if name in entry or _FIELDS[name].required:
            try:
                found[name] = _FIELDS[name].run_validation(entry.get(name, empty))
            except ValidationError as error:
                raise Invalid({path + name: str(error.detail[0])}) from None  # type: ignore[index]
    return found


def _object(value: object, path: str) -> Mapping[str, Any]:
    if not isinstance(value, dict):
        raise Invalid({path.rstrip("."): "this must be a JSON object"})
    return value


def _list(value: object, path: str) -> list[object]:
    if not isinstance(value, list) or len(value) > MAX_INSTANCES_PER_REPORT:
        raise Invalid({path: f"this must be a list of at most {MAX_INSTANCES_PER_REPORT}"})
    return value
