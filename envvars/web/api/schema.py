"""What the OpenAPI schema says of every route: authentication, errors, defaults and edits."""

import json
from typing import Any

from drf_spectacular.authentication import SessionScheme
from drf_spectacular.extensions import (
    OpenApiAuthenticationExtension,
    OpenApiSerializerFieldExtension,
)
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import Direction
from rest_framework import serializers

from envvars.web.api.base import DownloadViewSet
from envvars.web.api.change_sets import ConflictSerializer, EditSerializer, EditsField
from envvars.web.api.parsing import Input
from envvars.web.api.problems import MEDIA_TYPE


class FieldProblemSerializer(serializers.Serializer[Any]):
    field = serializers.CharField()
    detail = serializers.CharField()


class ProblemSerializer(serializers.Serializer[Any]):
    type = serializers.CharField()
    title = serializers.CharField()
    status = serializers.IntegerField()
    code = serializers.CharField()
    detail = serializers.CharField()
    errors = FieldProblemSerializer(many=True)  # type: ignore[assignment]
    conflicts = ConflictSerializer(many=True, required=False, help_text="After `base_revision`.")
    revision = serializers.IntegerField(required=False, help_text="The latest, or the one stored.")
    retry_after = serializers.IntegerField(required=False, help_text="In seconds, with a 429.")


class Schema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> Any:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            problem = self.resolve_serializer(ProblemSerializer(), "response").ref
            operation["responses"]["default"] = {
                "description": "The request was refused.",
                "content": {MEDIA_TYPE: {"schema": problem}},
            }
        return operation

    def get_tags(self) -> list[str]:
        parts = self._tokenize_path()
        return list(parts[1:2] if "{app_id}" in self.path and len(parts) > 1 else parts[:1])

    def _is_list_view(self, serializer: Any = None) -> bool:
        """A download is one file, though its method is named `list`."""
        is_download = isinstance(self.view, DownloadViewSet)
        return not is_download and super()._is_list_view(serializer)

    def _is_create_operation(self) -> bool:
        """A route that answers 201 says so itself."""
        return False

    def _get_serializer_field_meta(self, field: Any, direction: str) -> dict[str, Any]:
        """Generators make a field with a `default` one that every request must have."""
        meta: dict[str, Any] = super()._get_serializer_field_meta(field, direction)  # type: ignore[no-untyped-call]
        if isinstance(field.parent, Input) and (default := meta.pop("default", None)):
            said = f"{meta.get('description', '')} The default is `{json.dumps(default)}`."
            meta["description"] = said.lstrip()
        return meta


class EditsSchema(OpenApiSerializerFieldExtension):  # type: ignore[no-untyped-call]
    target_class = EditsField

    def map_serializer_field(self, auto_schema: AutoSchema, direction: Direction) -> dict[str, Any]:
        edit = auto_schema.resolve_serializer(EditSerializer(), direction).ref
        return {"type": "object", "additionalProperties": {"oneOf": [{"type": "string"}, edit]}}


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = "envvars.web.api.authentication.BearerAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class LoginScheme(SessionScheme):  # type: ignore[no-untyped-call]
    target_class = "envvars.web.api.authentication.LoginAuthentication"
    name = "login"
