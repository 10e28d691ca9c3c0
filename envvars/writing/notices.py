"""What whoever changes a key should know first: that a schedule or a rotation acts on it too.

The editor and Promote show a notice as a badge. It refuses nothing.
"""

from collections import defaultdict
from dataclasses import dataclass, replace

from applications.models import Application
from applications.mongo import database
from envvars.values import state as states
from envvars.values.state import State
from envvars.writing import managed_keys, upcoming


@dataclass(frozen=True)
class Notice:
    # A word for a badge: "scheduled", "temporary" or "rotated".
    mark: str
    # Sentences with no value in them.
    text: str


def by_key(state: State) -> dict[str, list[Notice]]:
    """Of the application's own schedules and rotations."""
    found = defaultdict(list)
    for each in upcoming.schedules([state]):
        for key in each.keys:
            found[key].append(Notice(each.mark, each.warning))
    for key, name in managed_keys.of(state).items():
        found[key].append(Notice("rotated", f"The rotation {name} manages it."))
    return dict(found)


def with_inherited(state: State) -> dict[str, list[Notice]]:
    """Also of its groups, for the keys that it has from them."""
    found = by_key(state)
    query = {"_id": {"$in": state.head.groups}}
    for group in states.load_many([*database.find(Application, query)]):
        name = group.application.app_id
        for key, theirs in by_key(group).items():
            if state.contents.source(key) == name:
                told = [replace(each, text=f"In the group {name}: {each.text}") for each in theirs]
                found[key] = found.get(key, []) + told
    return found
