"""Reports that say only what has changed.

A report with a `known` list is answered with `{"receipts": [...]}`: one for each of its
`instances`, and then one for each of `known`. Later reports name those instances in `known`:

    {"ids": [...], "receipt": R}                                   still here
    {"ids": [...], "receipt": R, "standing": {...}, "reads": {...}}  with either part replaced

A receipt names what the server holds. If it holds anything else, it takes nothing of the report
and answers `{"receipts": null}`. A server of release 0.1 ignores `known`, and answers with no body.
Either way the watcher at once reports in full.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from operator import itemgetter
from typing import Any

from runtime_watcher.protocol import VERSION
from runtime_watcher.protocol.reports import InstanceReport

Entry = Mapping[str, Any]

# The parts of an instance's report, beside its `id` and `age`.
IDENTITY = ("container", "hostname", "pid", "mode", "source", "labels")
READS = ("tracking", "read", "never_read")
STANDING = tuple(
    each.name
    for each in fields(InstanceReport)
    if each.name not in ("id", "age", *IDENTITY, *READS)
)

# A part leaves out the fields that have these values. The first six have no default.
_BLANK = vars(InstanceReport("", "", "", 0, "", 0))
DEFAULTS = {name: _BLANK[name] for name in list(_BLANK)[6:]}

_identity, _standing, _reads = (itemgetter(*names) for names in (IDENTITY, STANDING, READS))
# An instance's identity, standing and reads.
_Parts = tuple[Any, Any, Any]


def without_defaults(entry: Entry, names: Sequence[str]) -> dict[str, Any]:
    return {
        name: entry[name]
        for name in names
        if name in entry and (name not in DEFAULTS or entry[name] != DEFAULTS[name])
    }


@dataclass
class Brief:
    """One request."""

    parts: dict[str, _Parts] = field(default_factory=dict)
    whole: list[Entry] = field(default_factory=list)
    known: list[dict[str, Any]] = field(default_factory=list)

    @property
    def body(self) -> dict[str, Any]:
        return {"version": VERSION, "instances": self.whole, "known": self.known}


class Briefer:
    """Remembers what the server has acknowledged. It does no I/O."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[str, _Parts]] = {}

    def brief(self, entries: Sequence[Entry]) -> Brief:
        brief, last = Brief(), None
        for entry in entries:
            parts = brief.parts[entry["id"]] = _identity(entry), _standing(entry), _reads(entry)
            receipt, held = self._held.get(entry["id"], ("", (None, None, None)))
            if held[0] != parts[0]:
                brief.whole.append(entry)
                continue
            # Workers come in a row, and mostly have the same news.
            if last != (receipt, parts[1:]):
                last = receipt, parts[1:]
                brief.known.append({"ids": [], "receipt": receipt})
                if held[1] != parts[1]:
                    brief.known[-1]["standing"] = without_defaults(entry, STANDING)
                if held[2] != parts[2]:
                    brief.known[-1]["reads"] = without_defaults(entry, READS)
            brief.known[-1]["ids"].append(entry["id"])
        return brief

    def is_taken(self, brief: Brief, answer: object) -> bool:
        """Note the server's answer. If this is False, the next brief is whole: send it now."""
        receipts = answer.get("receipts") if isinstance(answer, dict) else None
        groups = [[entry["id"]] for entry in brief.whole] + [each["ids"] for each in brief.known]
        if not isinstance(receipts, list) or len(receipts) != len(groups):
            self._held.clear()
            return not brief.known
        for ids, receipt in zip(groups, receipts):
            for name in ids:
                self._held[name] = receipt, brief.parts[name]
        return True

    def keep_only(self, entries: Sequence[Entry]) -> None:
        for name in self._held.keys() - {entry["id"] for entry in entries}:
            del self._held[name]
