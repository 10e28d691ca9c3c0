"""Turning review on and off."""

from applications import access, audit
from applications.access import Permission
from applications.actors import Actor
from applications.errors import Conflict, Invalid
from applications.models import Application
from applications.mongo import database
from envvars.values import state as states
from envvars.writing import publish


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
