"""An application's tokens, and a person's own."""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone

from applications import access, tokens
from applications.access import Permission
from applications.actors import Actor
from applications.models import Scope, Token
from envvars.web.panel.forms import Form
from envvars.web.panel.registry import Attention
from envvars.web.panel.views import ApplicationPage, CreatePage, Page

_LIFETIMES = [("", "Never"), *((str(days), f"In {days} days") for days in (7, 30, 90, 365))]
_NOTICE = timedelta(days=7)


class PersonalTokenForm(Form):
    name = forms.CharField(max_length=200, help_text="Where it will be used.")
    days = forms.ChoiceField(label="Expires", choices=_LIFETIMES, required=False)


class TokenForm(PersonalTokenForm):
    field_order = ["name", "scope"]
    scope = forms.ChoiceField(
        choices=[(Scope.READ.value, "Read"), (Scope.WRITE.value, "Read and write")],
        help_text="Either one reads secret values. A container needs only to read.",
    )


class PersonalTokens(CreatePage):
    template_name = "panel/personal_tokens.html"
    form_class: type[forms.Form] = PersonalTokenForm
    thing = "token"

    def context(self) -> dict[str, Any]:
        return {"page": self.paged(tokens.of(self.actor, self.kwargs.get("app_id")))}

    def submit(self, fields: dict[str, Any]) -> HttpResponse:
        token, text = tokens.create(
            self.actor,
            self.kwargs.get("app_id"),
            fields["name"],
            fields.get("scope", Scope.PERSONAL.value),
            timezone.now() + timedelta(days=int(fields["days"])) if fields["days"] else None,
        )
        # No redirect: the text would have to wait in the session or in a cookie.
        return self.render(201, made=token, text=text)


class ApplicationTokens(PersonalTokens, ApplicationPage):
    template_name = "panel/application_tokens.html"
    permission = Permission.MANAGE
    tab = "access"
    form_class = TokenForm


class Revoke(Page):
    def post(self, request: HttpRequest) -> HttpResponse:
        app_id = self.kwargs.get("app_id")
        tokens.revoke(self.actor, app_id, self.kwargs["token_id"])
        back = (
            reverse("admin:tokens", args=[app_id]) if app_id else reverse("admin:personal-tokens")
        )
        return self.done("The token is revoked.", back)


def expiring(actor: Actor) -> Iterator[Attention]:
    """Tokens that are in use and about to lapse, which would cut their containers off."""
    now = timezone.now()
    found = Token.objects.filter(
        expires_at__range=(now, now + _NOTICE), revoked_at=None, last_used_at__gte=now - _NOTICE
    )
    found = access.within(actor, found, Permission.MANAGE)
    for token in found.select_related("application").order_by("expires_at"):
        if token.application and not token.application.archived_at:
            yield Attention(
                f"The token {token.name} is about to expire",
                reverse("admin:tokens", args=[token.application.app_id]),
                token.application.app_id,
                "Whatever uses it will stop getting changes.",
                time=token.expires_at,
            )
