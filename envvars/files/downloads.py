"""Answering with a file."""

import json

from django.http import HttpResponse

from envvars.files.service import Exported
from runtime_watcher.protocol.formats import WARNINGS_HEADER


def download(exported: Exported) -> HttpResponse:
    response = HttpResponse(
        exported.text,
        content_type=f"{exported.media_type}; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{exported.file_name}"'},
    )
    if exported.warnings:
        response[WARNINGS_HEADER] = json.dumps(exported.warnings)
    return response
