from typing import Any

from django.http import StreamingHttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from applications import audit
from envvars.audit_log.export import export
from envvars.web.api.base import DownloadViewSet, ViewSet, routes


class AuditEntrySerializer(serializers.Serializer[Any]):
    id = serializers.CharField()
    time = serializers.DateTimeField()
    action = serializers.CharField()
    notable = serializers.BooleanField()
    actor = serializers.CharField()
    person = serializers.CharField(source="username")
    token_id = serializers.CharField()
    origin = serializers.CharField()
    address = serializers.CharField()
    user_agent = serializers.CharField()
    request_id = serializers.CharField()
    app_id = serializers.CharField()
    revision = serializers.IntegerField(allow_null=True)
    keys = serializers.ListField(child=serializers.CharField())
    reason = serializers.CharField()
    detail = serializers.DictField()


class AuditQuery(serializers.Serializer[Any]):
    person = serializers.CharField(required=False, allow_blank=True, help_text="Who did it.")
    about = serializers.CharField(
        required=False, allow_blank=True, help_text="A person who did it, or to whom it was done."
    )
    app_id = serializers.CharField(required=False, allow_blank=True)
    key = serializers.CharField(required=False, allow_blank=True)
    action = serializers.CharField(required=False, allow_blank=True)
    since = serializers.DateTimeField(required=False)
    until = serializers.DateTimeField(required=False)


class AuditViewSet(ViewSet):
    serializer_class = AuditEntrySerializer

    @extend_schema(parameters=[AuditQuery])
    def list(self, request: Request) -> Response:
        """Newest first: the entries of the caller's applications, and the caller's sign-ins."""
        return self.page(audit.search(self.actor, audit.Filter(**self.query(AuditQuery))))


class AuditExportViewSet(DownloadViewSet):
    @extend_schema(parameters=[AuditQuery], responses={(200, "text/csv"): OpenApiTypes.STR})
    def show(self, request: Request) -> StreamingHttpResponse:
        """Every entry that `audit/` lists for this filter, as CSV."""
        return export(self.actor, audit.Filter(**self.query(AuditQuery)))


urlpatterns = [
    *routes({"audit": AuditViewSet}),
    path("audit/export/", AuditExportViewSet.as_view({"get": "show"}), name="audit-export"),
]
