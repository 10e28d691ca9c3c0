"""Refusing a change set whose author had not seen a later change of the same key."""

from collections.abc import Collection
from dataclasses import asdict

from applications.errors import Conflict, Invalid
from applications.mongo import database
from envvars.models import Revision
from envvars.values.changes import Change, ChangeSet, Definition
from envvars.values.masking import mask_pending
from envvars.values.state import State
from envvars.writing.plan import touched


def check(state: State, change_set: ChangeSet) -> None:
    """Raise Conflict, whose `conflicts` show each key as it is (before) and as wanted (after)."""
    base = change_set.base_revision
    if base is None or base == state.head.revision:
        return
    if not 0 <= base < state.head.revision:
        raise Invalid({"base_revision": f"the latest revision is {state.head.revision}"})
    latest = changed_since(state, base, touched(state.contents, change_set))
    if not latest:
        return
    conflicts = []
    for key, (revision, actor) in sorted(latest.items()):
        current, edit = state.contents.own.get(key), change_set.set.get(key)
        wanted = edit.on(current or Definition("")) if edit else None
        shown = asdict(mask_pending([Change(key, current, wanted)])[0])
        conflicts.append({**shown, "revision": revision, "actor": actor})
    causes = {c["key"]: f"{c['actor']} changed it in revision {c['revision']}" for c in conflicts}
    raise Conflict(
        f"Changed since revision {base}: {', '.join(causes)}. Nothing was changed.",
        causes,
        conflicts=conflicts,
        revision=state.head.revision,
    )


def changed_since(state: State, base: int, keys: Collection[str]) -> dict[str, tuple[int, str]]:
    """Of these own variables, those changed after `base`, with the last revision and its actor."""
    pipeline: list[database.Document] = [
        {"$match": {"application_id": state.head.pk, "number": {"$gt": base}}},
        {"$sort": {"number": 1}},
        {"$unwind": "$changes"},
        {"$match": {"changes.own": True, "changes.key": {"$in": list(keys)}}},
        {
            "$group": {
                "_id": "$changes.key",
                "number": {"$last": "$number"},
                "actor": {"$last": "$actor"},
            }
        },
    ]
    rows = database.collection(Revision).aggregate(pipeline, session=database.session())
    return {row["_id"]: (row["number"], row["actor"]) for row in rows}
