"""The ASGI application. Django runs as WSGI in a thread pool, which is faster than its own ASGI."""

import os

from a2wsgi import WSGIMiddleware
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hyac_site.settings")

application = WSGIMiddleware(get_wsgi_application(), workers=32)  # type: ignore[arg-type]
