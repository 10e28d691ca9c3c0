"""From what was typed to what watchers get: merge the groups, then expand the templates."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from applications.errors import Invalid
from envvars.values.changes import Definition, Variables
from runtime_watcher.protocol.limits import KEY_PATTERN, MAX_TOTAL_BYTES, MAX_VALUE_BYTES

# `$$` is a dollar, `${KEY}` is a reference, and any other `${` is a mistake.
_MARK = re.compile(rf"\$(?:\$|\{{({KEY_PATTERN})\}}|(\{{))")


def resolve(own: Variables, groups: Mapping[str, Variables]) -> dict[str, Definition]:
    """An own variable wins over any group's, also as the target of a group's template."""
    resolved: dict[str, Definition] = {}
    for layer in (*groups.values(), own):
        resolved.update(layer)
    needs = {key: _references(key, d, resolved) for key, d in resolved.items() if d.template}
    try:
        order = [key for key in TopologicalSorter(needs).static_order() if key in needs]
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise Invalid({cycle[0]: f"its references form a cycle: {' -> '.join(cycle)}"}) from None
    room = MAX_TOTAL_BYTES
    for key in order:
        resolved[key] = _expand(key, needs[key], resolved)
        room -= len(resolved[key].value)
        if room < 0:
            raise Invalid({key: f"templates expand past {MAX_TOTAL_BYTES} bytes in all"})
    return resolved


def templates_using(own: Variables, groups: Mapping[str, Variables]) -> dict[str, list[str]]:
    """For each key, the templates that refer to it."""
    typed = {key: each for layer in (*groups.values(), own) for key, each in layer.items()}
    users = defaultdict(list)
    for key, definition in typed.items():
        for name in _references(key, definition, typed) if definition.template else ():
            users[name].append(key)
    return dict(users)


def carriers(keys: Iterable[str], users: Mapping[str, list[str]]) -> frozenset[str]:
    """The keys, and every template that their values end up in."""
    found, left = set(), list(keys)
    while left:
        if (key := left.pop()) not in found:
            found.add(key)
            left += users.get(key, ())
    return frozenset(found)


def _references(key: str, template: Definition, known: Variables) -> list[str]:
    names = []
    for name, mistake in _MARK.findall(template.value):
        if mistake:
            raise Invalid({key: "a reference is written ${KEY}; for a plain '$', write '$$'"})
        if name and name not in known:
            raise Invalid({key: f"it refers to {name}, which is not set"})
        if name:
            names.append(name)
    return names


def _expand(key: str, references: list[str], resolved: Variables) -> Definition:
    template = resolved[key]
    # Measured first, so that a small template cannot make us build a huge string.
    fits = sum(len(resolved[name].value) for name in references) <= MAX_VALUE_BYTES
    value = (
        _MARK.sub(lambda m: resolved[m[1]].value if m[1] else "$", template.value) if fits else ""
    )
    if not fits or len(value.encode()) > MAX_VALUE_BYTES:
        raise Invalid({key: f"it expands past {MAX_VALUE_BYTES} bytes"})
    secret = template.secret or any(resolved[name].secret for name in references)
    return replace(template, value=value, secret=secret)
