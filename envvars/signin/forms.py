from typing import Any

from allauth.core import context
from allauth.mfa.base import forms as allauth
from allauth.mfa.models import Authenticator
from allauth.mfa.totp.forms import ActivateTOTPForm
from allauth.mfa.totp.internal.auth import SECRET_SESSION_KEY
from django.contrib.admin.forms import AdminAuthenticationForm
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from applications.mongo import database
from envvars.signin import lockout, second_factors

# With a tolerance of one step, this many codes are valid at a time.
_VALID_CODES = 3


class PasswordForm(AdminAuthenticationForm):
    error_messages = {
        **AdminAuthenticationForm.error_messages,
        "invalid_login": "The user name or the password is wrong.",
    }

    def get_invalid_login_error(self) -> ValidationError:
        assert self.request
        if lockout.is_locked(self.request):
            return ValidationError(lockout.message(), code="locked")
        return super().get_invalid_login_error()


class _Guarded(allauth.BaseAuthenticateForm):  # type: ignore[misc]
    """Counts wrong codes, and lets each right one be used once, whichever server it reaches.

    allauth does that with a cache and a row lock; here the first is not shared and the second
    does nothing.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["code"].widget.attrs.update(autofocus=True, placeholder="")

    def clean_code(self) -> str:
        # Not raised within the transaction, which must keep the count and the audit entry.
        if refusal := database.transact(self._judge):
            raise refusal
        return str(self.cleaned_data["code"])

    def _judge(self) -> ValidationError | None:
        # Else codes that are sent at once would all be tried before the first is counted.
        second_factors.take_turn(self.user)
        if not lockout.may_try_code(context.request, self.user):
            return ValidationError(lockout.message(), code="locked")
        if not self._accepts():
            lockout.count_wrong_code(context.request, self.user)
            return ValidationError("This code is wrong, or was used before.", code="incorrect_code")
        lockout.forget_wrong_codes(self.user)
        return None

    def _accepts(self) -> bool:
        try:
            code = super().clean_code()
        except ValidationError:
            return False
        found = self.authenticator
        if found.type == found.Type.TOTP and not _spend(found, code):
            self._emit_authentication_failed(found)
            return False
        return True


def spend_first_code(request: HttpRequest, authenticator: Authenticator, **_: Any) -> None:
    """The one with which an app was set up."""
    if authenticator.type == Authenticator.Type.TOTP:
        _spend(authenticator, request.POST["code"])


def _spend(app: Authenticator, typed: str) -> bool:
    """False if the code has been used before."""
    code, spent = "".join(filter(str.isdecimal, typed)), app.data.get("spent", [])
    if code in spent:
        return False
    app.data["spent"] = [code, *spent][:_VALID_CODES]
    app.save(update_fields=["data"])
    return True


class CodeForm(_Guarded, allauth.AuthenticateForm):  # type: ignore[misc]
    pass


class CodeAgainForm(_Guarded, allauth.ReauthenticateForm):  # type: ignore[misc]
    pass


class SetUpForm(ActivateTOTPForm):  # type: ignore[misc]
    """Keeps its secret until it is turned on, so that a reload does not spoil a scanned one."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        session = context.request.session
        shown = session.get(SECRET_SESSION_KEY)
        super().__init__(*args, **kwargs)
        if shown:
            self.secret = session[SECRET_SESSION_KEY] = shown
