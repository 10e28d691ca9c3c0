from django.contrib.auth import authenticate, update_session_auth_hash
from django.http import HttpRequest

from applications import access, people
from applications.actors import Actor
from applications.errors import Invalid


def change_own(request: HttpRequest, actor: Actor, current: str, password: str) -> None:
    """This ends their logins, but for the one with which the request came."""
    access.require_person(actor)
    # Through the backends, so that a guess counts towards the lockout as at the login form.
    if not authenticate(request, username=actor.username, password=current):
        raise Invalid({"current": "this is not your current password, or you are locked out"})
    user = people.change_own_password(actor, current, password)
    if not actor.token_id:
        update_session_auth_hash(request, user)
