import base64
import time

import httpx
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.test import Client

from applications.models import AuditEntry
from tests.fixtures import PASSWORD


def code_of(secret, steps_ahead=1):
    """By another implementation than the server's. The next one, as enrolling used the current."""
    app = TOTP(base64.b32decode(secret), 6, SHA1(), 30)
    return app.generate(time.time() + 30 * steps_ahead).decode()


def audited(prefix):
    entries = AuditEntry.objects.filter(action__startswith=prefix).order_by("time", "pk")
    return [(entry.action, entry.actor) for entry in entries]


class Visitor(Client):
    @property
    def is_in(self):
        return self.get("/api/v1/applications/").status_code == 200

    def log_in(self, username="root", password=PASSWORD, **more):
        return self.post("/admin/login/", {"username": username, "password": password, **more})

    def give_code(self, code):
        return self.post("/admin/second-factor/authenticate/", {"code": code})

    def enrol(self):
        """The app's secret and the recovery codes."""
        secret = self.get("/admin/second-factor/totp/activate/").context["form"].secret
        self.first_code = code_of(secret, steps_ahead=0)
        shown = self.post(
            "/admin/second-factor/totp/activate/", {"code": self.first_code}, follow=True
        )
        return secret, shown.context["unused_codes"]

    def through_provider(self, query=""):
        there = self.post(f"/admin/oidc/sso/login/{query}")["Location"]
        return self.get(httpx.get(there, trust_env=False).headers["Location"])
