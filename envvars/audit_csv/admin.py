from django.http import HttpRequest, StreamingHttpResponse

from envvars.admin.pages.audit import AuditFilter
from envvars.audit_csv import service
from envvars.web.panel import registry
from envvars.web.panel.views import Page


class AuditCsv(Page):
    def get(self, request: HttpRequest) -> StreamingHttpResponse:
        return service.export(self.actor, AuditFilter(request.GET).wanted())


registry.page("audit/export/", AuditCsv, "audit_csv")
registry.slot("audit.actions", "audit_csv/actions.html")
