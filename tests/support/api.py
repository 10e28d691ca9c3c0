"""The few API calls with which tests arrange a running server."""

import secrets

import httpx


class Api:
    def __init__(self, url, token):
        self.url = url
        self.token = token
        self.http = httpx.Client(
            base_url=f"{url}/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            timeout=60,
            trust_env=False,
            # A test may restart the server between two calls.
            limits=httpx.Limits(max_keepalive_connections=0),
        )

    def call(self, method, path, json=None, **options):
        """The JSON answer of a call that must succeed. `http` is there for all others."""
        answer = self.http.request(method, path, json=json, **options)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None

    def create_application(self, variables=None, **fields):
        """A new application's `app_id`."""
        app_id = fields.pop("app_id", None) or f"app-{secrets.token_hex(4)}"
        self.call("POST", "applications/", {"app_id": app_id, "name": app_id, **fields})
        if variables:
            self.change(app_id, variables)
        return app_id

    def create_token(self, app_id, scope="read"):
        """`{"id", "token"}`."""
        body = {"name": f"test-{secrets.token_hex(4)}", "scope": scope}
        return self.call("POST", f"applications/{app_id}/tokens/", body)

    def change(self, app_id, variables=None, unset=()):
        """Commit one change set, and return its revision."""
        body = {"set": variables or {}, "unset": list(unset)}
        return self.call("POST", f"applications/{app_id}/changes/", body)["revision"]

    def app_key(self, app_id):
        return self.call("POST", f"applications/{app_id}/key/reveal/", {})["app_key"]

    def variables(self, app_id):
        return self.call("GET", f"applications/{app_id}/export/", params={"as": "json"})

    def instances(self, app_id):
        return self.call("GET", f"applications/{app_id}/instances/")["results"]

    def watcher_environment(self, app_id, scope="read"):
        """What a watcher needs to follow `app_id` through the gateway."""
        token = self.create_token(app_id, scope)["token"]
        return {"HYAC_URL": self.url, "HYAC_TOKEN": token, "HYAC_APP_ID": app_id}
