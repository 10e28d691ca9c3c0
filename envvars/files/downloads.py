"""Answering with a file."""

from django.http import HttpResponse

from envvars.files.service import Exported


def download(exported: Exported) -> HttpResponse:
    return HttpResponse(
        exported.text,
        content_type=f"{exported.media_type}; charset=utf-8",
        headers={"Content-Disposition": f'attachment; filename="{exported.file_name}"'},
    )
