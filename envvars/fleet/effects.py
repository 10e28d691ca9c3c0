"""Whether instances use a revision, and if not, who is in the way. It only judges reports."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from envvars.fleet.instance import Instance, position
from runtime_watcher.protocol.reports import (
    CRASHED,
    EFFECTS,
    FAILED,
    IN_USE,
    PENDING,
    STALE,
    UNKNOWN,
)

MOST_LISTED = 100
_MOST_NAMED = 3

_CAUSES = {
    PENDING: "a callback or a replacement is under way",
    UNKNOWN: "its watcher cannot see what the program uses",
    STALE: "it may have kept an earlier value",
    FAILED: "a callback, the health command or the replacement failed",
}


@dataclass(frozen=True)
class Finding:
    """One instance's effect, as far as one revision goes."""

    instance: Instance
    effect: str
    cause: str = ""
    # Whether it stays so until somebody acts.
    final: bool = True

    @property
    def advice(self) -> str:
        return advice(self.instance, self.effect) if self.final else ""


@dataclass(frozen=True)
class Use:
    """The effect of a revision on all of an application's instances."""

    # The worst instance's, and `unknown` where there is none or some may be missing.
    effect: str
    # For people.
    detail: str
    # Whether waiting longer can make no difference.
    final: bool
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(EFFECTS, 0))
    # The worst first, and at most MOST_LISTED.
    in_the_way: list[Finding] = field(default_factory=list)

    @property
    def proven(self) -> bool:
        return self.effect == IN_USE


def find(
    instance: Instance,
    epoch: str,
    revision: int,
    now: datetime,
    keys: frozenset[str] = frozenset(),
    only_these: bool = False,
) -> Finding:
    """It must have refused none of `keys`. With `only_these`, it may be stale in others."""
    if instance.state == CRASHED:
        return Finding(instance, FAILED, "it crashed")
    held = instance.has(epoch, revision)
    if held and (refused := keys.intersection(instance.refused)):
        return Finding(instance, STALE, f"it refused {', '.join(sorted(refused))}")
    effect = instance.effect_for(keys) if only_these else instance.effect
    if held and effect == IN_USE:
        return Finding(instance, IN_USE)
    if instance.is_silent(now):
        return Finding(instance, UNKNOWN, "it has stopped reporting", final=False)
    if effect == IN_USE or not instance.was_offered(epoch, revision):
        return Finding(instance, PENDING, f"it is at revision {instance.revision}", final=False)
    cause = instance.effect_cause if effect == instance.effect else ""
    return Finding(instance, effect, cause or _CAUSES[effect], final=effect != PENDING)


def advice(instance: Instance, effect: str) -> str:
    """What to do about an instance that stays at `effect`."""
    if effect == FAILED:
        return "Look at its log, then correct the value or roll back."
    if effect == STALE and instance.refused and not instance.stale:
        return "Start its watcher with --allow-key."
    if effect == STALE:
        return (
            "Restart it. To have that done for you, run it under hyac-watch --on-change auto; "
            "or build what uses the key with runtime_watcher.live()."
        )
    if effect == UNKNOWN and instance.tells_effect and instance.mode in ("signal", "file"):
        return (
            "If its watcher has no health or reload command, add one, whose verdict is the proof. "
            "For a key that the program does not read, add --assume KEY=in_use."
        )
    if effect == UNKNOWN:
        return "For proof, run it under an up-to-date hyac-watch with --on-change auto."
    return ""


def worst(effects: Iterable[str]) -> str:
    return max(effects, key=EFFECTS.index, default=UNKNOWN)


def sum_up(revision: int, counts: Counter[str], findings: Iterable[Finding], final: bool) -> Use:
    """`findings` are of some of the instances that are counted."""
    in_the_way = sorted(
        (each for each in findings if each.effect != IN_USE),
        key=lambda each: (-EFFECTS.index(each.effect), position(each.instance)),
    )
    detail = _describe(revision, counts, in_the_way)
    return Use(worst(+counts), detail, final, dict.fromkeys(EFFECTS, 0) | counts, in_the_way)


def _describe(revision: int, counts: Counter[str], in_the_way: Sequence[Finding]) -> str:
    count = f"Revision {revision} is in use on {counts[IN_USE]} of {counts.total()} instance(s)."
    names = [f"{each.instance} ({each.effect}: {each.cause})" for each in in_the_way[:_MOST_NAMED]]
    if names and (more := counts.total() - counts[IN_USE] - len(names)) > 0:
        names.append(f"{more} more")
    return f"{count} Not on {', '.join(names)}." if names else count
