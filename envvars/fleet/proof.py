"""Proof that a change is in use everywhere, for those who then destroy the earlier value."""

from collections.abc import Collection
from dataclasses import replace

from django.utils import timezone

from applications.models import Application
from applications.mongo import database
from envvars.fleet import delivery, store
from envvars.fleet.effects import Use
from envvars.models import Revision
from envvars.values import resolve
from envvars.values import state as states


def use_of(application: Application, keys: Collection[str]) -> Use:
    """Whether every instance that may still be running uses today's values of these keys.

    Templates that hold them count too, and so does any key that is gone, which may have. No
    instance is no proof; nor is one that fell silent without them in the last hour, or a record
    that may be incomplete.
    """
    contents = states.load(application).contents
    carriers = resolve.carriers(keys, resolve.templates_using(contents.own, contents.groups))
    query = {"application_id": application.pk, "keys": {"$in": list(keys)}}
    latest = database.collection(Revision).find_one(
        query, ["number"], sort=[("number", -1)], session=database.session()
    )
    number = latest["number"] if latest else 0
    ever = database.collection(Revision).distinct(
        "keys", {"application_id": application.pk}, session=database.session()
    )
    gone = set(ever) - contents.resolved.keys()
    wanted = delivery.expect(application, number, delivery.STILL_RUNNING, carriers | gone)
    # One that was cut off from us before the write still holds the earlier value.
    long_ago = timezone.now() - store.RETENTION
    return delivery.check(replace(wanted, moment=long_ago)).use
