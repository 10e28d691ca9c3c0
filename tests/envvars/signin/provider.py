"""An OpenID Connect provider on loopback. It vouches for whoever `claims` describes."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote_plus, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

CLIENT_ID, CLIENT_SECRET = "hyac", "the client's 100%25+secret"


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.claims = {"sub": "1", "preferred_username": "ann"}
        self.id_token_claims = {}
        # How our client is registered, and what discovery says of the provider.
        self.auth_method = "post"
        self.discovery = {}
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.challenges = {}
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def id_token(self):
        now = int(time.time())
        standard = {"iss": self.url, "aud": CLIENT_ID, "iat": now, "exp": now + 60}
        claims = {**standard, **self.claims, **self.id_token_claims}
        return jwt.encode(claims, self.key, "ES256", {"kid": "one"})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, provider = urlsplit(self.path), self.server
        query = dict(parse_qsl(url.query))
        if url.path == "/authorize":
            code = secrets.token_hex(8)
            provider.challenges[code] = query["code_challenge"]
            back = urlencode({"code": code, "state": query["state"]})
            self._answer({}, 302, Location=f"{query['redirect_uri']}?{back}")
        elif url.path == "/userinfo":
            self._answer(provider.claims)
        elif url.path == "/jwks":
            key = jwt.algorithms.ECAlgorithm.to_jwk(provider.key.public_key(), as_dict=True)
            self._answer({"keys": [{**key, "kid": "one"}]})
        else:
            paths = {
                "issuer": "",
                "authorization_endpoint": "/authorize",
                "token_endpoint": "/token",
                "userinfo_endpoint": "/userinfo",
                "jwks_uri": "/jwks",
            }
            endpoints = {name: provider.url + path for name, path in paths.items()}
            self._answer(endpoints | provider.discovery)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        proof = base64.urlsafe_b64encode(digest).decode().rstrip("=")
        if self._client(form) != [CLIENT_ID, CLIENT_SECRET]:
            self._answer({"error": "invalid_client"}, 401)
        elif proof == self.server.challenges.pop(form["code"], None):
            self._answer({"access_token": "opaque", "id_token": self.server.id_token()})
        else:
            self._answer({"error": "invalid_grant"}, 400)

    def _client(self, form):
        if self.server.auth_method == "post":
            return [form.get("client_id"), form.get("client_secret")]
        header = self.headers.get("Authorization", "").removeprefix("Basic ")
        parts = base64.b64decode(header).decode().split(":", 1)
        return (
            parts if self.server.auth_method == "undecoded basic" else [*map(unquote_plus, parts)]
        )

    def _answer(self, document, status=200, **headers):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass
