"""What the canaries' reports say about a rollout. This is pure."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from runtime_watcher.protocol import durations
from runtime_watcher.protocol.reports import (
    CRASHED,
    EXITED,
    EXPIRY_SECONDS,
    FAILED,
    IN_USE,
    PENDING,
    REPORT_SECONDS,
    RUNNING,
    STALE,
    InstanceReport,
)
from runtime_watcher.protocol.snapshot import Selector, position

# Room for a quiet period, jitter and a restart.
APPLY_SECONDS = 60
# For a canary that says it is at work. Its watcher's own time-outs usually come first.
REPLACE_SECONDS = 900
_MOST_NAMED = 10


@dataclass(frozen=True)
class Observation:
    report: InstanceReport
    quiet_seconds: float

    @property
    def live(self) -> bool:
        return self.report.state == RUNNING and self.quiet_seconds <= EXPIRY_SECONDS

    @property
    def name(self) -> str:
        return f"{self.report.hostname} (pid {self.report.pid})"


@dataclass(frozen=True)
class Canary:
    id: str
    name: str
    # A timestamp, or None while it has the candidate.
    unapplied_since: float | None
    # As far as the rollout's keys go. Empty if its watcher is too old to say.
    effect: str = ""


@dataclass(frozen=True)
class Step:
    rollout: str
    selector: Selector
    keys: Collection[str]
    canaries: Sequence[Canary]
    bystanders: int
    # For how long the reports have been watched without a gap.
    watched_seconds: float
    apply_seconds: float = APPLY_SECONDS


@dataclass(frozen=True)
class Verdict:
    """With neither a failure nor a wait, the canaries are healthy."""

    failure: str = ""
    wait: str = ""
    # Nobody's reports get through, so silence proves nothing.
    blind: bool = False
    canaries: Sequence[Canary] = field(default_factory=list)


def share_for(rollout: str, percent: int, containers: Iterable[str]) -> float:
    """The share that takes exactly this percentage of the containers, rounded up.

    `percent / 100` would be right only on average: 10% of 10 would often be none, or three.
    """
    places = sorted({position(rollout, container) for container in containers})
    if percent in (0, 100):
        return percent / 100
    count = math.ceil(len(places) * percent / 100)
    return math.nextafter(places[count - 1], 1)


def missing_labels(wanted: Mapping[str, str], live: Sequence[InstanceReport]) -> str:
    """What to tell the author, if no instance has all of these labels."""
    if not wanted or any(wanted.items() <= report.labels.items() for report in live):
        return ""
    # Those with a name that was asked for come first, since a typo is likeliest there.
    there = sorted(
        {label for report in live for label in report.labels.items()},
        key=lambda label: (label[0] not in wanted, label),
    )
    more = " and more" * (len(there) > _MOST_NAMED)
    known = (
        f"Those in use: {_spelled(there[:_MOST_NAMED])}{more}." if there else "None has a label."
    )
    return f"No live instance has {_spelled(wanted.items())}, so it waits for one. {known}"


def _spelled(labels: Iterable[tuple[str, str]]) -> str:
    return ", ".join(f"{name}={value}" for name, value in labels)


def judge(step: Step, observations: Sequence[Observation], now: float) -> Verdict:
    known = {canary.id: canary for canary in step.canaries}
    chosen = [s for s in observations if _is_canary(step, s.report)]
    for observation in chosen:
        if fault := _fault(step, observation):
            return Verdict(f"The canary on {observation.name} {fault}.", canaries=step.canaries)

    live = [observation for observation in chosen if observation.live]
    present = [_tracked(step, observation, known, now) for observation in live]
    # One that crashed here did so before it was offered the candidate.
    accounted = {s.report.id for s in observations if s.live or s.report.state in (EXITED, CRASHED)}
    missing = [canary for canary in step.canaries if canary.id not in accounted]
    canaries = [*present, *missing]
    if missing:
        return _on_silence(step, missing[0], observations, canaries)
    if not live:
        running = [observation.report for observation in observations if observation.live]
        return Verdict(
            wait=missing_labels(step.selector.labels, running) or "No canary is running."
        )
    return _on_progress(step, live, canaries, now)


def _is_canary(step: Step, report: InstanceReport) -> bool:
    return step.rollout in (report.rollout, report.offered_rollout) or step.selector.chooses(
        step.rollout, report.container, report.labels
    )


def _fault(step: Step, observation: Observation) -> str | None:
    report = observation.report
    if step.rollout not in (report.rollout, report.offered_rollout):
        return None
    if report.state == CRASHED:
        return "crashed"
    if report.rollout == step.rollout and (fault := _fault_in_place(step, report)):
        return fault
    if report.effect == FAILED:
        return f"could not use the change ({report.effect_cause or 'no cause was given'})"
    return None


def _fault_in_place(step: Step, report: InstanceReport) -> str | None:
    if report.callback_failures:
        return f"rejected the change ({report.callback_failures[0]})"
    if report.healthy is False:
        return "failed its health command"
    if refused := sorted(set(report.refused) & set(step.keys)):
        return f"refused {', '.join(refused)}, which needs --allow-key"
    return None


def _tracked(
    step: Step, observation: Observation, known: Mapping[str, Canary], now: float
) -> Canary:
    earlier = known.get(observation.report.id)
    since = (earlier.unapplied_since if earlier else None) or now
    report = observation.report
    effect = report.effect_for(frozenset(step.keys)) if report.tells_effect else ""
    applied = report.rollout == step.rollout
    return Canary(report.id, observation.name, None if applied else since, effect)


def _on_silence(
    step: Step, silent: Canary, observations: Sequence[Observation], canaries: list[Canary]
) -> Verdict:
    heard = any(observation.quiet_seconds < 2 * REPORT_SECONDS for observation in observations)
    if step.bystanders and not heard:
        return Verdict(wait="No instance is reporting.", blind=True, canaries=canaries)
    if step.watched_seconds <= EXPIRY_SECONDS:
        return Verdict(wait=f"Waiting to hear from {silent.name}.", canaries=canaries)
    return Verdict(f"The canary on {silent.name} stopped reporting.", canaries=canaries)


def _on_progress(
    step: Step, live: list[Observation], canaries: list[Canary], now: float
) -> Verdict:
    behind = sorted((c.unapplied_since, c.name, c.effect) for c in canaries if c.unapplied_since)
    for since, name, effect in behind:
        allowed = max(step.apply_seconds, REPLACE_SECONDS if effect == PENDING else 0)
        if min(now - since, step.watched_seconds) > allowed:
            spelled = (
                f"{allowed:g} s" if allowed <= APPLY_SECONDS else durations.spell(int(allowed))
            )
            failure = f"The canary on {name} did not apply the change in {spelled}."
            return Verdict(failure, canaries=canaries)
    wait = f"Waiting for {behind[0][1]} to apply the change." if behind else _untried(step, live)
    return Verdict(wait=wait, canaries=canaries)


def _untried(step: Step, live: list[Observation]) -> str:
    """Why the hold cannot start although every canary has the change. Empty if it can."""
    keys = frozenset(step.keys)
    doubted = [s for s in live if s.report.tells_effect and s.report.effect_for(keys) != IN_USE]
    if lasting := [s for s in doubted if s.report.effect_for(keys) != PENDING]:
        return _not_in_use(lasting[0], keys)
    if checking := [observation.name for observation in live if observation.report.health_pending]:
        return f"Waiting for the health command on {checking[0]}."
    if doubted:
        return f"Waiting for {doubted[0].name} to use the change."
    # All that a watcher of release 0.1 can tell. A master that never reads the keys tries nothing.
    reports = [observation.report for observation in live]
    readers = [each for each in reports if not keys.isdisjoint(each.read + each.restart_needed)]
    if readers and all(keys.intersection(report.restart_needed) for report in readers):
        return "Every canary that reads the change needs a restart, so it is still untried."
    return ""


def _not_in_use(canary: Observation, keys: frozenset[str]) -> str:
    report = canary.report
    places = [f"{key}, read at {line}" for key, line in report.read_at.items() if key in keys]
    cause = "; ".join(filter(None, [report.effect_cause, *places[:1]])) or report.effect
    doubt = "still has the earlier value" if report.effect == STALE else "may not use the change"
    return (
        f"The canary on {canary.name} {doubt} ({cause}), so the change is untried. "
        "Run it under hyac-watch --on-change auto, or promote the rollout on your own judgement."
    )
