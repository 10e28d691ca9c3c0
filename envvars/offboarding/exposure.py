"""The secrets that a person has seen and that are still in use.

This compares values, so a secret that was rolled back, promoted or copied elsewhere is found, and
a change of its flags does not pass for a new value. Where the record leaves doubt, it was seen.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from applications.models import Application, User
from envvars import state as states
from envvars.changes import Definition
from envvars.offboarding import sightings
from envvars.offboarding.past import Past
from envvars.offboarding.sightings import Sighting
from runtime_watcher.protocol.limits import KEY_PATTERN

# From this length, an equal value under another key is taken for a copy and not for chance.
DISTINCTIVE_LENGTH = 12
_REFERENCE = re.compile(rf"\$\$|\$\{{({KEY_PATTERN})\}}")


@dataclass(frozen=True)
class Secret:
    # Where to change it: for an inherited variable, the group.
    app_id: str
    key: str
    how: str
    time: datetime


def secrets_known_to(user: User) -> list[Secret]:
    everything = states.load_many(list(Application.objects.order_by("app_id")))
    record = _Record(everything)
    known: dict[tuple[str, str], Sighting] = {}
    # The last one is shown, and what they did see matters more than what they could have.
    for sighting in sorted(
        sightings.of(user), key=lambda s: (s.how != sightings.WAS_PLAIN, s.time)
    ):
        for key, definition in record.seen_in(sighting):
            known[_identity(key, definition)] = sighting
    return [
        Secret(state.application.app_id, key, seen.how, seen.time)
        for state in everything
        for key, definition in sorted(state.contents.own.items())
        if definition.secret and definition.value
        if (seen := known.get(_identity(key, definition)))
    ]


def _identity(key: str, definition: Definition) -> tuple[str, str]:
    return ("" if len(definition.value) >= DISTINCTIVE_LENGTH else key), definition.value


class _Record:
    """Every application's past, each read on first use."""

    def __init__(self, everything: list[states.State]) -> None:
        self._states = {state.head.pk: state for state in everything}
        self._pks = {state.application.app_id: state.head.pk for state in everything}
        self._pasts: dict[Any, Past] = {}

    def seen_in(self, sighting: Sighting) -> Iterator[tuple[str, Definition]]:
        if sighting.application_pk not in self._states:
            return
        past = self._past(sighting.application_pk)
        start, end = past.revision(sighting.start), past.revision(sighting.end)
        if sighting.how == sightings.WROTE:
            yield from _written(past, sighting.keys or (), end)
            return
        for key, definition in self._read(past, sighting.keys, start, end):
            if sighting.how != sightings.WAS_PLAIN or not definition.secret:
                yield key, definition

    def _read(
        self, past: Past, keys: tuple[str, ...] | None, start: int, end: int
    ) -> Iterator[tuple[str, Definition]]:
        """These variables and all that went into them, through groups and templates."""
        # A group's change that reaches an application is written just before that one's revision.
        groups = [
            (group, group.revision(past.times[start]), group.revision(past.times[end]))
            for name in past.groups(start, end) & self._pks.keys()
            for group in [self._past(self._pks[name])]
        ]
        every_key = keys is None
        queue = list(past.keys.union(*(g.keys for g, _, _ in groups)) if keys is None else keys)
        queued = set(queue)
        for key in queue:
            found = list(past.definitions(key, start, end))
            if None in found:
                found += [d for group, *span in groups for d in group.definitions(key, *span)]
            for definition in filter(None, found):
                yield key, definition
                if definition.template and not every_key:
                    references = set(_REFERENCE.findall(definition.value)) - queued - {""}
                    queue += references
                    queued |= references

    def _past(self, pk: Any) -> Past:
        if pk not in self._pasts:
            self._pasts[pk] = Past(self._states[pk])
        return self._pasts[pk]


def _written(past: Past, keys: tuple[str, ...], revision: int) -> Iterator[tuple[str, Definition]]:
    """Only new values: a secret's description can be edited without seeing it."""
    for key in keys:
        before, *changed = past.definitions(key, max(revision - 1, 0), revision)
        for after in filter(None, changed):
            if not before or before.value != after.value:
                yield key, after
