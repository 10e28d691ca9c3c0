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
class Sighting:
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
class Trial:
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


def judge(trial: Trial, sightings: Sequence[Sighting], now: float) -> Verdict:
    known = {canary.id: canary for canary in trial.canaries}
    chosen = [s for s in sightings if _is_canary(trial, s.report)]
    for sighting in chosen:
        if fault := _fault(trial, sighting):
            return Verdict(f"The canary on {sighting.name} {fault}.", canaries=trial.canaries)

    live = [sighting for sighting in chosen if sighting.live]
    present = [_tracked(trial, sighting, known, now) for sighting in live]
    # One that crashed here did so before it was offered the candidate.
    accounted = {s.report.id for s in sightings if s.live or s.report.state in (EXITED, CRASHED)}
    missing = [canary for canary in trial.canaries if canary.id not in accounted]
    canaries = [*present, *missing]
    if missing:
        return _on_silence(trial, missing[0], sightings, canaries)
    if not live:
        return Verdict(wait="No canary is running.")
    return _on_progress(trial, live, canaries, now)


def _is_canary(trial: Trial, report: InstanceReport) -> bool:
    return trial.rollout in (report.rollout, report.offered_rollout) or trial.selector.chooses(
        trial.rollout, report.container, report.labels
    )


def _fault(trial: Trial, sighting: Sighting) -> str | None:
    report = sighting.report
    if report.state == CRASHED and trial.rollout in (report.rollout, report.offered_rollout):
        return "crashed"
    if report.rollout != trial.rollout:
        return None
    if report.callback_failures:
        return f"rejected the change ({report.callback_failures[0]})"
    if report.healthy is False:
        return "failed its health command"
    if refused := sorted(set(report.refused) & set(trial.keys)):
        return f"refused {', '.join(refused)}, which needs --allow-key"
    return None


def _tracked(trial: Trial, sighting: Sighting, known: Mapping[str, Canary], now: float) -> Canary:
    earlier = known.get(sighting.report.id)
    since = (earlier.unapplied_since if earlier else None) or now
    applied = sighting.report.rollout == trial.rollout
    return Canary(sighting.report.id, sighting.name, None if applied else since)


def _on_silence(
    trial: Trial, silent: Canary, sightings: Sequence[Sighting], canaries: list[Canary]
) -> Verdict:
    heard = any(sighting.quiet_seconds < 2 * REPORT_SECONDS for sighting in sightings)
    if trial.bystanders and not heard:
        return Verdict(wait="No instance is reporting.", blind=True, canaries=canaries)
    if trial.watched_seconds <= EXPIRY_SECONDS:
        return Verdict(wait=f"Waiting to hear from {silent.name}.", canaries=canaries)
    return Verdict(f"The canary on {silent.name} stopped reporting.", canaries=canaries)


def _on_progress(trial: Trial, live: list[Sighting], canaries: list[Canary], now: float) -> Verdict:
    behind = [(c.unapplied_since, c.name) for c in canaries if c.unapplied_since is not None]
    if behind:
        since, name = min(behind)
        if min(now - since, trial.watched_seconds) > trial.apply_seconds:
            failure = f"The canary on {name} did not apply the change in {trial.apply_seconds:g} s."
            return Verdict(failure, canaries=canaries)
        return Verdict(wait=f"Waiting for {name} to apply the change.", canaries=canaries)
    if checking := [sighting.name for sighting in live if sighting.report.health_pending]:
        return Verdict(wait=f"Waiting for the health command on {checking[0]}.", canaries=canaries)
    if all(set(sighting.report.restart_needed) & set(trial.keys) for sighting in live):
        wait = "Every canary needs a restart to use the change, so it is still untried."
        return Verdict(wait=wait, canaries=canaries)
    return Verdict(canaries=canaries)
