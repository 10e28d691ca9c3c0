"""Logging in without the panel. The panel's forms judge, so its lockouts and limits hold."""

from datetime import timedelta

from allauth.mfa.signals import authenticator_used
from django.conf import settings
from django.contrib import auth
from django.forms import BaseForm
from django.http import HttpRequest
from django.utils import timezone

from applications import access, audit, tokens
from applications.actors import Actor, Origin
from applications.errors import Forbidden, Refusal, TooManyRequests, Unauthenticated
from applications.models import Scope, Token, User
from applications.mongo import database
from envvars.signin import devices, lockout
from envvars.signin.forms import CodeForm, PasswordForm


class CodeNeeded(Unauthenticated):
    code = "second-factor-required"


def log_in(request: HttpRequest, username: str, password: str, code: str) -> tuple[Token, str]:
    """A personal token that lasts as long as a login to the panel, and its only showing."""
    lockout.check_rate(request)
    form = PasswordForm(request, {"username": username, "password": password})
    if not form.is_valid():
        lockout.count_failure(request)
        raise _refusal(request, form)
    user = form.get_user()
    assert isinstance(user, User)
    if device := devices.device_of(user):
        _check_code(request, user, code)
    elif settings.HYAC_REQUIRE_SECOND_FACTOR:
        raise Forbidden("Set up a second factor in the panel first.")
    issued = database.transact(lambda: _issue(request, user, device))
    auth.user_logged_in.send(User, request=request, user=user)
    return issued


def log_out(request: HttpRequest, actor: Actor) -> None:
    """End the personal token, or the panel's login, with which the request came."""
    access.require_person(actor)

    def revoke() -> None:
        tokens.revoke(actor, None, actor.token_id)
        audit.record(actor, "login.end")

    if actor.token_id:
        database.transact(revoke)
    else:
        auth.logout(request)


def _check_code(request: HttpRequest, user: User, code: str) -> None:
    if not code:
        raise CodeNeeded("Send it again with `code`, from the authenticator app or for recovery.")
    form = CodeForm({"code": code}, user=user)
    if not form.is_valid():
        raise _refusal(request, form)
    # Not by `form.save()`, which would start a session.
    used = form.authenticator
    used.record_usage()
    authenticator_used.send(type(used), request=request, user=user, authenticator=used)


def _issue(request: HttpRequest, user: User, device: str) -> tuple[Token, str]:
    # What ended their logins while the password was being checked has missed this one.
    now = User.objects.get(pk=user.pk)
    if (now.get_session_auth_hash(), devices.device_of(now)) != (
        user.get_session_auth_hash(),
        device,
    ):
        raise Unauthenticated("The account has just been changed. Log in again.")
    actor = Actor.of_user(user, Origin.of_sign_in(request))
    expiry = timezone.now() + timedelta(seconds=settings.SESSION_COOKIE_AGE)
    return tokens.create(actor, None, "Login", Scope.PERSONAL.value, expiry, is_login=True)


def _refusal(request: HttpRequest, form: BaseForm) -> Refusal:
    error = next(iter(form.errors.as_data().values()))[0]
    if error.code == "locked" or lockout.is_locked(request):
        seconds = int(settings.AXES_COOLOFF_TIME.total_seconds())
        return TooManyRequests(lockout.message(), retry_after=seconds)
    return Unauthenticated(error.messages[0])
