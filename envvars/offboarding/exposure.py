"""The secrets that a person has seen and that are still in use.

This compares values, so a secret that was rolled back, promoted or copied elsewhere is found, and
a change of its flags does not pass for a new value. Where the record leaves doubt, it was seen.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from applications.errors import Invalid
from applications.models import Application, User
from applications.mongo import database
from envvars.models import Rotation
from envvars.offboarding import sightings, unapplied
from envvars.offboarding.past import Past, pasts_of
from envvars.offboarding.sightings import Seen, Sighting
from envvars.values import state as states
from envvars.values.changes import Definition
from envvars.values.reading import references
from envvars.values.resolve import resolve
from envvars.values.state import State
from envvars.writing import managed_keys

# From this length, an equal value under another key is taken for a copy and not for chance.
DISTINCTIVE_LENGTH = 12


class Secret(NamedTuple):
    # Where to change it: for an inherited variable, the group.
    app_id: str
    key: str
    how: str
    time: datetime
    # The rotation that manages it, and through which alone it can be changed.
    rotation: str | None


def secrets_known_to(user: User, applications: list[Application]) -> list[Secret]:
    everything = states.load_many(applications)
    by_pk = {state.head.pk: state for state in everything}
    in_use = [
        (state.application.app_id, key, _identity(key, definition))
        for state in everything
        for key, definition in sorted(state.contents.own.items())
        if definition.secret and definition.value
    ]
    seen = [*unapplied.seen_by(user, by_pk), *_seen_by(user, by_pk)]
    known: dict[tuple[str, str], Sighting] = {}
    for sighting, variables in sorted(seen, key=lambda each: _weight(each[0]), reverse=True):
        for key, definition in variables:
            known.setdefault(_identity(key, definition), sighting)
    rotated = {
        (by_pk[pk].application.app_id, key): name
        for pk in by_pk.keys() & database.collection(Rotation).distinct("application_id")
        for key, name in managed_keys.of(by_pk[pk]).items()
    }
    return [
        Secret(app_id, key, last.how, last.time, rotated.get((app_id, key)))
        for app_id, key, identity in in_use
        if (last := known.get(identity))
    ]


def _seen_by(user: User, by_pk: Mapping[Any, State]) -> Iterator[tuple[Sighting, Seen]]:
    found = defaultdict(list)
    for sighting in sightings.of(user):
        found[sighting.application_pk].append(sighting)
    record = _Record(by_pk, found.keys())
    for pk in filter(by_pk.__contains__, found):
        past = record.pasts[pk]
        for sighting in found[pk]:
            if seen := record.seen_in(past, sighting):
                yield sighting, seen


def _weight(sighting: Sighting) -> tuple[bool, datetime]:
    """The last one is shown, and what they did see matters more than what they could have."""
    return sighting.how != sightings.WAS_PLAIN, sighting.time


def _identity(key: str, definition: Definition) -> tuple[str, str]:
    return ("" if len(definition.value) >= DISTINCTIVE_LENGTH else key), definition.value


class _Record:
    """The pasts of the applications in which a person saw something."""

    def __init__(self, by_pk: Mapping[Any, State], pks: Iterable[Any]) -> None:
        self.pasts = pasts_of(by_pk, pks)
        self._named = {by_pk[pk].application.app_id: past for pk, past in self.pasts.items()}

    def seen_in(self, past: Past, sighting: Sighting) -> Seen:
        start, end = past.revision(sighting.start), past.revision(sighting.end)
        if sighting.how == sightings.WROTE:
            return list(past.new_in(end, sighting.keys or ()))
        if sighting.how == sightings.WAS_PLAIN and past.stands_alone:
            return list(past.plain_until(end))
        read = self._read(past, sighting.keys, start, end)
        if not past.stands_alone and any(definition.template for _, definition in read):
            for revision in {start, end}:
                read += _expanded(self._read(past, sighting.keys, revision, revision))
        if sighting.how == sightings.WAS_PLAIN:
            return [(key, definition) for key, definition in read if not definition.secret]
        return read

    def _read(self, past: Past, keys: Sequence[str] | None, start: int, end: int) -> Seen:
        """These variables and all that went into them, through groups and templates."""
        if not past.stands_alone:
            return list(self._follow(past, keys, start, end))
        named = past.keys if keys is None else keys
        return [(key, d) for key in named for d in past.definitions(key, start, end) if d]

    def _follow(
        self, past: Past, keys: Sequence[str] | None, start: int, end: int
    ) -> Iterator[tuple[str, Definition]]:
        # A group's change that reaches an application is written just before that one's revision.
        groups = [
            (group, group.revision(past.times[start]), group.revision(past.times[end]))
            for name in past.groups(start, end)
            if (group := self._named.get(name))
        ]
        every_key = keys is None
        queue = list(past.keys.union(*(g.keys for g, _, _ in groups)) if keys is None else keys)
        queued = set(queue)
        for key in queue:
            found = past.definitions(key, start, end)
            if None in found:
                found += [d for group, *span in groups for d in group.definitions(key, *span)]
            for definition in filter(None, found):
                yield key, definition
                if not every_key:
                    taken_in = references(definition) - queued
                    queue += taken_in
                    queued |= taken_in


def _expanded(read: Seen) -> Seen:
    """The templates of one revision as they were shown. An import elsewhere stores that text."""
    try:
        return [(key, d) for key, d in resolve(dict(read), {}).items() if d.template]
    except Invalid:
        # A group that it referred to has been deleted, with its history.
        return []
