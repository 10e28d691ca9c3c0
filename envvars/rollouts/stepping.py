"""The sweep's step for one rollout. It is one transaction, so a killed worker loses nothing."""

from dataclasses import asdict, replace
from datetime import datetime
from typing import Any

from django.utils import timezone

from applications.actors import Actor
from applications.errors import Conflict
from applications.mongo import database
from envvars.models.head import Candidate
from envvars.models.rollout import SWEEP_GAP, Rollout
from envvars.rollouts import service, surveying
from envvars.rollouts.judging import APPLY_SECONDS, Canary, Step, Verdict, judge, share_for
from envvars.rollouts.surveying import Survey
from envvars.values import state as states
from envvars.values.state import State
from envvars.writing import outbox, publish
from runtime_watcher.protocol.snapshot import Selector


def active() -> list[Any]:
    return list(Rollout.objects.filter(state__in=Rollout.ACTIVE).values_list("pk", flat=True))


def step(pk: Any) -> None:
    def work() -> None:
        rollout = Rollout.objects.filter(pk=pk, state__in=Rollout.ACTIVE).first()
        if rollout:
            advance(rollout, _survey(rollout), timezone.now())

    database.transact(work)


def _survey(rollout: Rollout) -> Survey | None:
    """While healthy canaries are only being watched, the rest of the fleet need not be read."""
    since, is_running = rollout.healthy_since, rollout.state == Rollout.State.RUNNING
    if not (rollout.aimed and since) or (
        is_running and (timezone.now() - since).total_seconds() >= rollout.hold_seconds
    ):
        return surveying.survey(rollout.application)
    known = {canary["id"] for canary in rollout.canaries}
    return surveying.survey_canaries(rollout.application, str(rollout.pk), known)


def advance(rollout: Rollout, survey: Survey | None, now: datetime) -> None:
    """`survey` is None while Redis is away."""
    actor, state = Actor.system("rollouts"), states.load(rollout.application)
    _keep_clocks(rollout, survey, now)
    verdict = _verdict(rollout, state, survey, now)
    if failure := verdict.failure or _disowned(rollout, actor):
        _roll_back(actor, rollout, failure)
        return

    rollout.canaries, rollout.note = [*map(asdict, verdict.canaries)], verdict.wait
    rollout.healthy_since = None if verdict.wait else rollout.healthy_since or now
    if verdict.blind:
        rollout.watched_since = None
    if survey and survey.complete and rollout.state == Rollout.State.RUNNING:
        if rollout.aimed and _has_held(rollout, survey, now):
            if rollout.step + 1 == len(rollout.steps):
                service.promote(actor, rollout, f"Every step held. {rollout.caveat}".strip())
                return
            rollout.step, rollout.aimed = rollout.step + 1, False
        if not rollout.aimed:
            _aim(actor, rollout, state, survey)
    rollout.save()


def _keep_clocks(rollout: Rollout, survey: Survey | None, now: datetime) -> None:
    since, last = rollout.watched_since, rollout.watched_at
    if not (survey and since and last) or now - last > SWEEP_GAP or survey.since > since:
        rollout.watched_since, rollout.healthy_since = now, None
    rollout.watched_at = now


def _verdict(rollout: Rollout, state: State, survey: Survey | None, now: datetime) -> Verdict:
    canaries = [Canary(**canary) for canary in rollout.canaries]
    if not survey:
        return Verdict(wait="Redis is away, so the canaries cannot be seen.", canaries=canaries)
    current = Step(
        str(rollout.pk),
        _candidate(state).selector,
        rollout.keys,
        canaries,
        rollout.bystanders,
        (now - (rollout.watched_since or now)).total_seconds(),
        max(APPLY_SECONDS, rollout.hold_seconds),
    )
    return judge(current, survey.observations, now.timestamp())


def _has_held(rollout: Rollout, survey: Survey, now: datetime) -> bool:
    """Whether the hold is over, and each canary has been heard from since it ended."""
    if not rollout.healthy_since:
        return False
    canaries = {canary["id"] for canary in rollout.canaries}
    quiet = max(s.quiet_seconds for s in survey.observations if s.report.id in canaries)
    return (now - rollout.healthy_since).total_seconds() - quiet >= rollout.hold_seconds


def _aim(actor: Actor, rollout: Rollout, state: State, survey: Survey) -> None:
    """Choose this step's canaries, once: a change that makes them exit must not move on to more."""
    live = [observation.report for observation in survey.observations if observation.live]
    if not live:
        return
    name, percent = str(rollout.pk), rollout.steps[rollout.step]
    share = share_for(name, percent, (report.container for report in live))
    selector = Selector(max(share, _candidate(state).selector.share), rollout.labels)
    rollout.bystanders = sum(not selector.chooses(name, r.container, r.labels) for r in live)
    rollout.aimed, rollout.healthy_since, rollout.note = True, None, "Sent to the canaries."

    batch = database.Batch()
    publish.store(state.with_head(candidate=replace(_candidate(state), selector=selector)), batch)
    reach = f"{percent}% of the containers" if percent else "The labelled containers"
    service.record(actor, "rollout.step", rollout, reach, batch)
    batch.send()


def _disowned(rollout: Rollout, actor: Actor) -> str:
    try:
        service.author_of(rollout, actor)
    except Conflict as refusal:
        return refusal.detail
    return ""


def _roll_back(actor: Actor, rollout: Rollout, cause: str) -> None:
    service.abort(actor, rollout, cause, Rollout.State.ROLLED_BACK)
    detail = {"rollout": str(rollout.pk), "keys": rollout.keys, "reason": cause}
    outbox.announce(rollout.application, "rollout.rolled_back", actor=rollout.author, **detail)


def _candidate(state: State) -> Candidate:
    assert state.head.candidate
    return state.head.candidate
