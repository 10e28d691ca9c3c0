"""Answering with a file."""

from typing import Any

from django.http import HttpResponse
from rest_framework.request import Request

from envvars.files.service import Exported
from envvars.web.api.base import ViewSet


class DownloadViewSet(ViewSet):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        # The URL chooses the format, so no Accept header is a reason to refuse.
        return super().perform_content_negotiation(request, force=True)


def download(exported: Exported) -> HttpResponse:
    return HttpResponse(
        exported.text,
        content_type=f"{exported.media_type}; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{exported.file_name}"'},
    )
