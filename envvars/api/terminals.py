from typing import Any

from django.urls import reverse
from drf_spectacular.utils import OpenApiResponse, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from applications.actors import Origin
from envvars.api.tokens import IssuedTokenSerializer, TokenSerializer
from envvars.signin import terminals
from envvars.web.api.base import ViewSet
from envvars.web.api.parsing import Input


class NewTerminalLoginSerializer(Input):
    name = serializers.CharField(max_length=100, help_text="Shown to the person, and the token's.")


class TerminalSecretSerializer(Input):
    secret = serializers.CharField(max_length=100, help_text="Fetches the token. Never show it.")


class TerminalLoginSerializer(serializers.Serializer[Any]):
    secret = serializers.CharField(help_text="Fetches the token. Never show it.")
    code = serializers.CharField(help_text="Show it, for the person to compare.")
    page = serializers.CharField(help_text="The path on this server where the person says yes.")
    expires_at = serializers.DateTimeField()


class TerminalLoginViewSet(ViewSet):
    authentication_classes = []
    permission_classes = [AllowAny]

    @extend_schema(request=NewTerminalLoginSerializer, responses={201: TerminalLoginSerializer})
    def create(self, request: Request) -> Response:
        """Begin a login that a person finishes in the panel, by any way of signing in."""
        name = self.body(NewTerminalLoginSerializer)["name"]
        login, secret = terminals.begin(Origin.of(request._request, "api"), name)
        page = f"{reverse('admin:terminal')}?code={login.code}"
        begun = {**vars(login), "secret": secret, "page": page}
        return Response(TerminalLoginSerializer(begun).data, status=201)

    @extend_schema(
        request=TerminalSecretSerializer,
        responses={201: IssuedTokenSerializer, 204: OpenApiResponse(description="Not yet.")},
    )
    @action(detail=False, methods=["post"])
    def token(self, request: Request) -> Response:
        """Ask each second. A 401 means that the login was refused, or has expired."""
        secret = self.body(TerminalSecretSerializer)["secret"]
        if not (issued := terminals.finish(Origin.of(request._request, "api"), secret)):
            return Response(status=204)
        return Response({**TokenSerializer(issued[0]).data, "token": issued[1]}, status=201)
