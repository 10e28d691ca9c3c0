"""What the canaries' reports say about a rollout. This is pure."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from runtime_watcher.protocol.reports import (
    CRASHED,
    EXITED,
    EXPIRY_SECONDS,
    REPORT_SECONDS,
    RUNNING,
    InstanceReport,
)
from runtime_watcher.protocol.snapshot import Selector, position

# Room for a quiet period, jitter and a restart.
APPLY_SECONDS = 60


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
        return Verdict(wait="No canary is running.")
    return _on_progress(step, live, canaries, now)


def _is_canary(step: Step, report: InstanceReport) -> bool:
    return step.rollout in (report.rollout, report.offered_rollout) or step.selector.chooses(
        step.rollout, report.container, report.labels
    )


def _fault(step: Step, observation: Observation) -> str | None:
    report = observation.report
    if report.state == CRASHED and step.rollout in (report.rollout, report.offered_rollout):
        return "crashed"
    if report.rollout != step.rollout:
        return None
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
    applied = observation.report.rollout == step.rollout
    return Canary(observation.report.id, observation.name, None if applied else since)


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
    behind = [(c.unapplied_since, c.name) for c in canaries if c.unapplied_since is not None]
    if behind:
        since, name = min(behind)
        if min(now - since, step.watched_seconds) > step.apply_seconds:
            failure = f"The canary on {name} did not apply the change in {step.apply_seconds:g} s."
            return Verdict(failure, canaries=canaries)
        return Verdict(wait=f"Waiting for {name} to apply the change.", canaries=canaries)
    if checking := [observation.name for observation in live if observation.report.health_pending]:
        return Verdict(wait=f"Waiting for the health command on {checking[0]}.", canaries=canaries)
    if all(set(observation.report.restart_needed) & set(step.keys) for observation in live):
        wait = "Every canary needs a restart to use the change, so it is still untried."
        return Verdict(wait=wait, canaries=canaries)
    return Verdict(canaries=canaries)
