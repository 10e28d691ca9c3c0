"""Who is calling. `request.auth` is always an Actor."""

from typing import Any

from django.contrib.auth.models import AnonymousUser
from rest_framework import authentication, permissions
from rest_framework.request import Request

from applications import tokens
from applications.actors import Actor, Origin
from applications.errors import Unauthenticated


class BearerAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[Any, Actor] | None:
        header = request.META.get("HTTP_AUTHORIZATION")
        if not header:
            return None
        scheme, _, text = header.partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthenticated("Send the token as 'Authorization: Bearer TOKEN'.")
        return AnonymousUser(), tokens.authenticate(text.strip(), Origin.of(request, "api"))

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class LoginAuthentication(authentication.SessionAuthentication):
    """The panel's login, with its CSRF check."""

    def authenticate(self, request: Request) -> tuple[Any, Actor] | None:
        found = super().authenticate(request)
        return (found[0], Actor.of_request(request._request)) if found else None


class HasActor(permissions.BasePermission):
    """Services check the rest, so that the panel and the API cannot differ."""

    def has_permission(self, request: Request, view: Any) -> bool:
        return isinstance(request.auth, Actor)
