import ssl
import subprocess

import pytest

from envvars.support import sending
from tests.support.receiver import Receiver

CERTIFY = (
    "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=hooks"
    " -addext subjectAltName=DNS:hooks.test -keyout key.pem -out certificate.pem"
)


@pytest.fixture
def secure(receiver, cleanup, tmp_path, monkeypatch):
    """A receiver on loopback with a certificate for hooks.test, which nobody trusts yet."""
    subprocess.run(CERTIFY.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate.pem", tmp_path / "key.pem")
    monkeypatch.setattr(sending, "resolve", lambda host: ["127.0.0.1"])
    return cleanup.enter_context(Receiver(context))


def test_a_trusted_receiver_gets_the_message(secure, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))

    assert sending.post(f"https://hooks.test:{secure.server_port}/", {}, '{"a": 1}') == 204

    assert secure.events == [{"a": 1}]


@pytest.mark.parametrize(
    ("host", "trusted", "cause"),
    [("hooks.test", False, "self-signed"), ("other.test", True, "Hostname mismatch")],
)
def test_nothing_is_sent_past_a_bad_certificate(
    secure, tmp_path, monkeypatch, host, trusted, cause
):
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate.pem"))

    with pytest.raises(sending.Undeliverable, match=cause) as refusal:
        sending.post(f"https://{host}:{secure.server_port}/hunter2", {}, "{}")

    assert secure.requests == []
    assert "hunter2" not in str(refusal.value)
