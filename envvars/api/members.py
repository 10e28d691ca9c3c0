from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from applications import members
from applications.models import Role
from envvars.web.api.base import ViewSet
from envvars.web.api.change_sets import ReasonSerializer


class MemberSerializer(serializers.Serializer[Any]):
    username = serializers.CharField(source="user.username")
    role = serializers.ChoiceField(Role.values)
    created_at = serializers.DateTimeField()


class RoleSerializer(ReasonSerializer):
    role = serializers.ChoiceField(Role.values)


class NewMemberSerializer(RoleSerializer):
    username = serializers.CharField(max_length=150)


class MemberViewSet(ViewSet):
    serializer_class = MemberSerializer
    lookup_field = "username"

    def list(self, request: Request, app_id: str) -> Response:
        return self.page(members.of(self.actor, app_id))

    @extend_schema(request=NewMemberSerializer, responses={201: MemberSerializer})
    def create(self, request: Request, app_id: str) -> Response:
        membership = members.grant(self.actor, app_id, **self.body(NewMemberSerializer))
        return Response(MemberSerializer(membership).data, status=201)

    @extend_schema(request=RoleSerializer)
    def update(self, request: Request, app_id: str, username: str) -> Response:
        membership = members.grant(self.actor, app_id, username, **self.body(RoleSerializer))
        return Response(MemberSerializer(membership).data)

    @extend_schema(parameters=[ReasonSerializer])
    def destroy(self, request: Request, app_id: str, username: str) -> Response:
        members.remove(self.actor, app_id, username, **self.query(ReasonSerializer))
        return Response(status=204)
