"""Copying own variables from one application to another."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from applications import access, audit
from applications.access import Permission
from applications.actors import Actor
from applications.errors import Conflict, Invalid
from applications.mongo import database
from envvars.values import state as states
from envvars.values.changes import Change, ChangeSet, shown_key
from envvars.values.masking import MaskedChange, mask
from envvars.values.state import Contents, State
from envvars.writing.commit import commit
from envvars.writing.conflicts import changed_since
from envvars.writing.outcome import Outcome

START = "promotion.start"


@dataclass(frozen=True)
class Choice:
    """What to promote. With the revisions of a preview, it is exactly that or a Conflict."""

    source: str
    # None stands for every difference.
    keys: Collection[str] | None = None
    source_revision: int | None = None
    base_revision: int | None = None


@dataclass(frozen=True)
class Offer:
    changes: list[MaskedChange]
    # The keys that differ and cannot be promoted, each with the cause.
    held: dict[str, str]
    source_revision: int
    base_revision: int


@dataclass(frozen=True)
class Promotion:
    change_set: ChangeSet
    keys: list[str]
    source_revision: int


def differences(source: Contents, target: Contents) -> tuple[dict[str, Change], dict[str, str]]:
    """The changes that would bring `target` level, and the keys that are held back."""
    changes, held = {}, {}
    for key in sorted(source.own.keys() | target.own.keys()):
        theirs, ours = (c.definition(key) if key in c.resolved else None for c in (source, target))
        # What either side keeps secret stays secret.
        wanted = theirs and replace(theirs, secret=theirs.secret or bool(ours and ours.secret))
        if wanted == ours:
            continue
        if (theirs and theirs.local) or (ours and ours.local):
            held[key] = "it is marked as its stage's own"
        elif theirs and key not in source.own:
            held[key] = f"the source has it from the group {source.source(key)}"
        else:
            changes[key] = Change(key, target.own.get(key), wanted)
    return changes, held


def offer(actor: Actor, app_id: str, source_id: str) -> Offer:
    source, target = _sides(actor, app_id, source_id)
    changes, held = differences(source.contents, target.contents)
    masked = [mask(change) for change in changes.values()]
    return Offer(masked, held, source.head.revision, target.head.revision)


def prepare(actor: Actor, app_id: str, choice: Choice, *, dry_run: bool = False) -> Promotion:
    """The change set. Values leave the source with it, so both sides are audited here."""

    def work() -> Promotion:
        source, target = _sides(actor, app_id, choice.source)
        _check_unchanged(source, "source_revision", choice.source_revision, choice.keys)
        _check_unchanged(target, "base_revision", choice.base_revision, choice.keys)
        chosen = _chosen(source.contents, target.contents, choice.keys)
        keys = [change.key for change in chosen]
        for side in (source, target) if keys and not dry_run else ():
            audit.record(
                actor,
                START,
                side.application,
                keys=keys,
                revision=side.head.revision,
                source=choice.source,
                target=app_id,
            )
        change_set = replace(
            ChangeSet.reaching((change.key, change.after) for change in chosen),
            reason=f"Promote from {choice.source}, revision {source.head.revision}",
            base_revision=target.head.revision,
            kind="promotion",
        )
        return Promotion(change_set, keys, source.head.revision)

    return database.transact(work)


def promote(
    actor: Actor,
    app_id: str,
    choice: Choice,
    reason: str = "",
    *,
    dry_run: bool = False,
    override: bool = False,
) -> tuple[Promotion, Outcome]:
    def work() -> tuple[Promotion, Outcome]:
        promotion = prepare(actor, app_id, choice, dry_run=dry_run)
        # An override needs a reason of the owner's own.
        change_set = promotion.change_set
        change_set = replace(change_set, reason=reason) if reason or override else change_set
        return promotion, commit(actor, app_id, change_set, dry_run=dry_run, override=override)

    return database.transact(work)


def _sides(actor: Actor, app_id: str, source_id: str) -> tuple[State, State]:
    target = access.authorize(actor, app_id, Permission.WRITE)
    source = access.authorize(actor, source_id, Permission.REVEAL)
    if source.pk == target.pk:
        raise Invalid({"source": "choose another application than the target"})
    first, second = states.load_many([source, target])
    return first, second


def _check_unchanged(
    side: State, field: str, previewed: int | None, keys: Collection[str] | None
) -> None:
    if previewed is None or previewed == side.head.revision:
        return
    if previewed > side.head.revision:
        raise Invalid({field: f"the latest revision is {side.head.revision}"})
    moved = ["its variables"] if keys is None else sorted(changed_since(side, previewed, keys))
    if moved:
        raise Conflict(
            f"Changed in {side.application} since the preview: {', '.join(moved)}. "
            "Nothing was promoted; preview it again."
        )


def _chosen(source: Contents, target: Contents, keys: Collection[str] | None) -> list[Change]:
    changes, held = differences(source, target)
    if keys is None:
        return list(changes.values())
    causes = {key: f"it cannot be promoted, as {held[key]}" for key in keys if key in held}
    for key in set(keys) - source.own.keys() - target.own.keys():
        causes[shown_key(key)] = "neither application has an own variable of this key"
    if causes:
        raise Invalid(causes)
    return [changes[key] for key in sorted(changes.keys() & set(keys))]
