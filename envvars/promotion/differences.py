"""What a promotion could copy from one application to another, and what it must leave."""

from dataclasses import dataclass, field, replace

from envvars.values.changes import Change
from envvars.values.state import Contents, State
from envvars.writing import notices
from envvars.writing.notices import Notice


@dataclass
class Differences:
    # What would bring the target level.
    changes: dict[str, Change] = field(default_factory=dict)
    # The keys that differ and cannot be promoted, each with the cause.
    held: dict[str, str] = field(default_factory=dict)
    # Of the changes, those that the source has only for a while.
    temporary: set[str] = field(default_factory=set)
    # Of the held keys, those that a rotation manages.
    left_alone: set[str] = field(default_factory=set)
    # For each change, the notices of both sides, with the application that each is about.
    notices: dict[str, list[tuple[str, Notice]]] = field(default_factory=dict)


def differences(source: State, target: State) -> Differences:
    found = Differences()
    sides = {side.application.app_id: notices.by_key(side) for side in (source, target)}
    for key in sorted(source.contents.own.keys() | target.contents.own.keys()):
        if not (change := _change(source.contents, target.contents, key)):
            continue
        told = [(app_id, each) for app_id, side in sides.items() for each in side.get(key, ())]
        if rotating := [app_id for app_id, notice in told if notice.mark == "rotated"]:
            found.held[key] = f"it is rotated in {rotating[0]}"
            found.left_alone.add(key)
        elif cause := _why_held(source.contents, target.contents, key):
            found.held[key] = cause
        else:
            found.changes[key], found.notices[key] = change, told
            if any(n.mark == "temporary" for n in sides[source.application.app_id].get(key, ())):
                found.temporary.add(key)
    return found


def _change(source: Contents, target: Contents, key: str) -> Change | None:
    theirs, ours = (c.definition(key) if key in c.resolved else None for c in (source, target))
    # What either side keeps secret stays secret.
    wanted = theirs and replace(theirs, secret=theirs.secret or bool(ours and ours.secret))
    if wanted == ours:
        return None
    # Nothing is resolved, since that depends on which other differences are chosen.
    after = Contents({key: wanted} if wanted else {}, target.groups)
    return Change(key, target.own.get(key), wanted, True, target.source(key), after.source(key))


def _why_held(source: Contents, target: Contents, key: str) -> str:
    if any(key in side.resolved and side.definition(key).local for side in (source, target)):
        return "it is marked as its stage's own"
    group = source.source(key)
    return f"the source has it from the group {group}" if group else ""
