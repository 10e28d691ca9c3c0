"""The settings of a server under test."""

import os
import secrets

from runtime_watcher.sealing import Key

SITE_DATABASE = "hyac_throwaway_site"


def server_environment(folder, mongo_url, redis_url, port):
    return {
        "HYAC_DATA_DIR": str(folder),
        "HYAC_MONGO_URL": mongo_url,
        "HYAC_REDIS_URL": redis_url,
        "HYAC_KEYRING": Key.generate().export(),
        "HYAC_SECRET_KEY": secrets.token_urlsafe(48),
        "HYAC_PUBLIC_URL": f"http://127.0.0.1:{port}",
    }


def forget_own_settings():
    """Keep every process that is started from here away from the developer's real services."""
    for name in list(os.environ):
        ours = name.startswith("HYAC_") or name in {"APP_ID", "DJANGO_SETTINGS_MODULE"}
        if ours and name != "HYAC_TOOLS_DIR":
            del os.environ[name]
