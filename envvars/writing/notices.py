"""What features know about an application's keys, and whoever changes one should know too.

A notice is a warning in every outcome that touches its keys, and a badge in the editor and in
Promote. It refuses nothing, so a source that is missing does no harm.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from envvars.values.state import State


@dataclass(frozen=True)
class Notice:
    keys: Collection[str]
    # A word for a badge, such as "scheduled".
    mark: str
    # Sentences with no value in them. A warning is the keys, a colon, and this.
    text: str
    # The value will not last, so a promotion copies it only if that is asked for by name.
    temporary: bool = False
    # A promotion neither copies these keys nor writes over them.
    left_alone: bool = False
    # Kinds of change set that get no warning, such as those which the feature itself makes.
    silent_for: Collection[str] = ()


Source = Callable[[State], Iterable[Notice]]
_SOURCES: list[Source] = []


def source(find: Source) -> Source:
    """Register from the feature's `admin.py`. Each write calls it, so make it one indexed query."""
    _SOURCES.append(find)
    return find


def of(state: State) -> list[Notice]:
    return [notice for find in _SOURCES for notice in find(state)]


def by_key(state: State) -> dict[str, list[Notice]]:
    found = defaultdict(list)
    for notice in of(state):
        for key in notice.keys:
            found[key].append(notice)
    return dict(found)
