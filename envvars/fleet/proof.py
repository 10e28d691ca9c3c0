"""Proof that a change is in use everywhere, for those who then destroy the earlier value."""

from collections.abc import Callable, Collection
from dataclasses import replace

from django.utils import timezone

from applications.models import Application
from applications.mongo import database
from envvars.fleet import delivery, store
from envvars.fleet.effects import Use
from envvars.models import Revision
from envvars.values import resolve
from envvars.values import state as states
from runtime_watcher.protocol.reports import RUNNING, UNKNOWN


def use_of(
    application: Application,
    keys: Collection[str],
    once_held: Callable[[set[str]], set[str]] = lambda _: set(),
) -> Use:
    """Whether every instance that may still be running uses today's values of these keys.

    Templates that hold them count too. So does a key that is gone, which may have, and those that
    `once_held` picks from the other keys of which an instance may have an earlier value. No
    instance is no proof; nor is one that fell silent without them in the last hour, or a record
    that may be incomplete.
    """
    contents = states.load(application).contents
    carriers = resolve.carriers(keys, resolve.templates_using(contents.own, contents.groups))
    number = _last_change(application, keys)
    use = _use(application, number, carriers)
    # After the verdict, so that no instance can turn stale in a key between the two unnoticed.
    try:
        doubted = _doubted(application, number) - carriers
    except store.FleetUnavailable as error:
        return Use(UNKNOWN, error.detail, final=False)
    gone = doubted - contents.resolved.keys()
    if not (former := gone | once_held(doubted - gone)):
        return use
    wider = _use(application, _last_change(application, {*keys, *former}), carriers | former)
    return use if wider.proven else wider


def _use(application: Application, number: int, keys: frozenset[str]) -> Use:
    wanted = delivery.expect(application, number, delivery.STILL_RUNNING, keys)
    # One that was cut off from us before the write still holds the earlier value.
    long_ago = timezone.now() - store.RETENTION
    return delivery.check(replace(wanted, moment=long_ago)).use


def _last_change(application: Application, keys: Collection[str]) -> int:
    query = {"application_id": application.pk, "keys": {"$in": list(keys)}}
    latest = database.collection(Revision).find_one(
        query, ["number"], sort=[("number", -1)], session=database.session()
    )
    return int(latest["number"]) if latest else 0


def _doubted(application: Application, number: int) -> set[str]:
    """The keys that an instance does not use, and those that have changed since that revision."""
    now = timezone.now()
    [(_, cohorts)] = store.read([application.pk], now - store.RETENTION, now, now)
    running = (each.like for each in cohorts if each.like.state == RUNNING)
    since = {"application_id": application.pk, "number": {"$gt": number}}
    changed = database.collection(Revision).distinct("keys", since, session=database.session())
    return {key for each in running for key in (*each.effect_keys, *each.refused)}.union(changed)
