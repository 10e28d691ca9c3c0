"""An OIDC issuer: it signs identity tokens, and can serve its keys on loopback."""

import contextlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.certificates import certify, server_context

AUDIENCE = "https://env.test"
SUBJECT = "system:serviceaccount:shop:web"
DISCOVERY = "/.well-known/openid-configuration"


class Issuer:
    def __init__(self, key=None, algorithm="ES256"):
        self.url, self.algorithm = "https://issuer.test", algorithm
        # While it is served: the paths asked for, and answers that replace the right ones.
        self.asked, self.answers = [], {}
        self.rotate(key)

    def rotate(self, key=None):
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.key_id = secrets.token_hex(4)

    def key_set(self):
        public = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.key.public_key(), True)
        return {"keys": [{**public, "kid": self.key_id, "use": "sig"}]}

    def trust(self, **fields):
        """The body that trusts its tokens, with the keys given."""
        claims = {"issuer": self.url, "audience": AUDIENCE, "subject": SUBJECT}
        return {"name": "pods", **claims, "keys": self.key_set(), **fields}

    def claims(self, pod="web-1", account="5d0c1c52-7f0e-4a57-9d0b-3f1e6f1c2a90", **claims):
        """Those of a pod's token. None leaves one out."""
        now = int(time.time())
        usual = {"iss": self.url, "aud": [AUDIENCE], "sub": SUBJECT, "iat": now, "exp": now + 600}
        if pod:
            usual["kubernetes.io"] = {"pod": {"name": pod}, "serviceaccount": {"uid": account}}
        return {name: value for name, value in {**usual, **claims}.items() if value is not None}

    def token(self, **claims):
        return jwt.encode(self.claims(**claims), self.key, self.algorithm, {"kid": self.key_id})

    def answer(self, path):
        self.asked.append(path)
        about = {"issuer": self.url, "jwks_uri": f"{self.url}/keys"}
        return self.answers.get(path, (200, about if path == DISCOVERY else self.key_set()))

    @contextlib.contextmanager
    def served(self, folder):
        """Over TLS, with the certificate in `folder / "certificate.pem"`."""
        tls = server_context(certify(folder))
        with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
            server.socket, server.issuer = tls.wrap_socket(server.socket, server_side=True), self
            self.url = f"https://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
            try:
                yield self
            finally:
                server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, document = self.server.issuer.answer(self.path)
        with contextlib.suppress(OSError):
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass
