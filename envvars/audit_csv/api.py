from django.http import StreamingHttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from applications import audit
from envvars.api.audit import AuditQuery
from envvars.audit_csv import service
from envvars.files.downloads import DownloadViewSet


class AuditExportViewSet(DownloadViewSet):
    @extend_schema(parameters=[AuditQuery], responses={(200, "text/csv"): OpenApiTypes.STR})
    def show(self, request: Request) -> StreamingHttpResponse:
        """Every entry that `audit/` lists for this filter, as CSV."""
        return service.export(self.actor, audit.Filter(**self.query(AuditQuery)))


urlpatterns = [
    path("audit/export/", AuditExportViewSet.as_view({"get": "show"}), name="audit-export")
]
