from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.permissions import AllowAny
from rest_framework.request import Request
from rest_framework.response import Response

from envvars.api.people import PasswordField
from envvars.api.tokens import IssuedTokenSerializer, TokenSerializer
from envvars.signin import token_login
from envvars.web.api.base import ViewSet
from envvars.web.api.parsing import Input


class LoginSerializer(Input):
    username = serializers.CharField(max_length=150)
    password = PasswordField()
    code = serializers.CharField(
        max_length=100, allow_blank=True, default="", help_text="Of their second factor."
    )


class LoginViewSet(ViewSet):
    @extend_schema(request=LoginSerializer, responses={201: IssuedTokenSerializer})
    @action(
        detail=False, methods=["post"], authentication_classes=[], permission_classes=[AllowAny]
    )
    def login(self, request: Request) -> Response:
        """Get a token for 12 hours. A 401 with `second-factor-required` asks for `code` too."""
        token, text = token_login.log_in(request._request, **self.body(LoginSerializer))
        return Response({**TokenSerializer(token).data, "token": text}, status=201)

    @extend_schema(request=None, responses={204: None})
    @action(detail=False, methods=["post"])
    def logout(self, request: Request) -> Response:
        """Revoke the personal token, or end the panel's login, with which this is called."""
        token_login.log_out(request._request, self.actor)
        return Response(status=204)
