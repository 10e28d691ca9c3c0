"""The ASGI application. Run it with `python -m hyac_site.server`, which also ends its streams."""

import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hyac_site.settings")
django.setup()

from hyac_site.serving.site import Site  # noqa: E402 - it imports models.

application = Site()
