"""The real settings, on a throwaway database and with a fast password hasher."""

import os
from pathlib import Path

from tests.support.environment import SITE_DATABASE, server_environment

if SITE_DATABASE not in os.environ.get("HYAC_MONGO_URL", ""):
    # Imported outside pytest, as by mypy: point at services that do not exist.
    os.environ.update(
        server_environment(
            Path(__file__).parent / "no-data",
            f"mongodb://127.0.0.1:1/{SITE_DATABASE}",
            "redis://127.0.0.1:1/0",
            port=1,
        )
    )

from hyac_site.settings import *  # noqa: F403

PASSWORD_HASHERS = [
    "django.contrib.auth.hashers.MD5PasswordHasher",
    "django.contrib.auth.hashers.PBKDF2PasswordHasher",
]
# Else each test client lists every static file first.
WHITENOISE_AUTOREFRESH = True
