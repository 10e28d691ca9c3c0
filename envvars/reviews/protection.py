"""Turning review on and off."""

from applications import access, audit
from applications.access import Permission
from applications.actors import Actor
from applications.errors import Conflict, Invalid
from applications.models import Application
from applications.mongo import database
from envvars.models import Schedule
from envvars.values import state as states
from envvars.writing import publish, upcoming
from envvars.writing.upcoming import Upcoming


def set_protection(actor: Actor, app_id: str, protected: bool, reason: str = "") -> Application:
    def work() -> Application:
        application = access.authorize(actor, app_id, Permission.MANAGE)
        if application.protected == protected:
            return application
        if not protected and not reason.strip():
            raise Invalid({"reason": "lifting the protection needs a reason"})
        state = states.load(application)
        if protected and state.head.candidate:
            raise Conflict(
                "A rollout that nobody reviewed is under way. Promote or abort it first."
            )
        application.protected = protected
        application.save(update_fields=["protected"])
        batch = database.Batch()
        # Writing the head makes a commit that began before this start again, and see it.
        publish.store(state, batch)
        action = "protection.set" if protected else "protection.lift"
        audit.record(actor, action, application, reason=reason, notable=not protected, batch=batch)
        batch.send()
        return application

    return database.transact(work)


def unreviewed(actor: Actor, application: Application) -> list[Upcoming]:
    """The schedules that have not started, and would fail under review for want of an approval."""
    state = states.load(application)
    groups = Application.objects.filter(pk__in=state.head.groups)
    visible = [group for group in groups if access.may(actor, group, Permission.VIEW)]
    found = [
        each
        for each in upcoming.schedules([state, *states.load_many(visible)])
        if each.application == application or not state.contents.own.keys() >= set(each.keys)
    ]
    waiting = Schedule.objects.filter(pk__in=[e.id for e in found if e.mark == "scheduled"])
    failing = {
        str(row.pk) for row in waiting.only("approved") if application.pk not in row.approved
    }
    return [each for each in found if each.id in failing]
