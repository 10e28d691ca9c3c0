"""A report's body, checked and turned into what the store takes.

The serializers' own fields judge each value. A container's workers mostly say the same, as do a
fleet's containers, so a part that has just been judged is not judged again.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from rest_framework.exceptions import ValidationError
from rest_framework.fields import Field, empty

from applications.errors import Invalid
from envvars.fleet.instance import position_of
from envvars.fleet.report_fields import InstanceReportSerializer, KnownSerializer, ReportsSerializer
from runtime_watcher.protocol import VERSION
from runtime_watcher.protocol.briefs import IDENTITY, READS, STANDING, without_defaults
from runtime_watcher.protocol.reports import MAX_INSTANCES_PER_REPORT, RUNNING

_FIELDS: dict[str, Field[Any, Any, Any, Any]] = {
    **InstanceReportSerializer().fields,
    **KnownSerializer().fields,
    **ReportsSerializer().fields,
}
_SHARED = tuple(name for name in IDENTITY if name != "pid")
_MOST_REMEMBERED_BYTES = 4096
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
    # How many instances it names.
    size: int = 0

    @property
    def weight(self) -> int:
        """What it costs Redis, which has work for each update as well as for each instance."""
        return self.size + len(self.updates)

    @property
    def may_have_news(self) -> bool:
        return bool(self.texts) or not self.updates


def read(body: object) -> Report:
    """Raises Invalid. Unknown fields are ignored, so a newer watcher can report here."""
    body = _object(body, "body")
    if body.get("version", VERSION) != VERSION:
        _checked(body, ["version"], "")
    reader = _Reader(Report(wants_receipts="known" in body))
    for index, entry in enumerate(_list(body.get("instances"), "instances")):
        reader.take_whole(entry, f"instances.{index}.")
    for index, entry in enumerate(_list(body.get("known", []), "known")):
        reader.take_known(entry, f"known.{index}.")
    return reader.report


class _Part(NamedTuple):
    fields: Mapping[str, Any]
    name: str
    text: str


class _Reader:
    def __init__(self, report: Report) -> None:
        self.report = report
        self._last: dict[tuple[str, ...], tuple[list[Any], _Part]] = {}

    def take_whole(self, entry: object, path: str) -> None:
        entry = _object(entry, path)
        own = _checked(entry, ("id", "pid", "age"), path)
        shared = self._part(entry, _SHARED, path).fields
        update = Update(
            [own["id"]],
            "",
            self._keep(self._part(entry, STANDING, path)),
            self._keep(self._part(entry, READS, path)),
            _encode({**shared, "pid": own["pid"]}),
            position_of(shared["hostname"], own["pid"], own["id"]),
            round(1000 * own.get("age", 0)),
        )
        self._add(update)

    def take_known(self, entry: object, path: str) -> None:
        entry = _object(entry, path)
        own = _checked(entry, ("ids",), path)
        receipt = entry.get("receipt")
        if not (isinstance(receipt, str) and receipt and receipt.isascii()):
            raise Invalid({f"{path}receipt": "give one that this server answered with"})
        cohort, reads = (
            self._keep(self._part(_object(entry[part], path + part), names, f"{path}{part}."))
            if part in entry
            else ""
            for part, names in (("standing", STANDING), ("reads", READS))
        )
        self._add(Update(own["ids"], receipt, cohort, reads))

    def _add(self, update: Update) -> None:
        self.report.size += len(update.ids)
        if self.report.size > MAX_INSTANCES_PER_REPORT:
            raise Invalid({"known": f"a report has at most {MAX_INSTANCES_PER_REPORT} instances"})
        self.report.updates.append(update)

    def _part(self, entry: Mapping[str, Any], names: tuple[str, ...], path: str) -> _Part:
        given = [entry.get(name, empty) for name in names]
        if names not in self._last or self._last[names][0] != given:
            text = _encode(without_defaults(entry, names))
            judge = _judge_again if len(text) <= _MOST_REMEMBERED_BYTES else _judge
            self._last[names] = given, judge(text, names, path)
        return self._last[names][1]

    def _keep(self, part: _Part) -> str:
        self.report.texts[part.name] = part.text
        return part.name


def _judge(given: str, names: tuple[str, ...], path: str) -> _Part:
    part = without_defaults(_checked(json.loads(given), names, path), names)
    text = _encode(part)
    name = hashlib.blake2b(text.encode(), digest_size=10).hexdigest()
    if names is STANDING:
        # So that the store's scripts need not parse a standing.
        name = f"{part.get('state', RUNNING)}:{part['revision']}:{name}"
    return _Part(part, name, text)


_judge_again = lru_cache(maxsize=256)(_judge)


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
