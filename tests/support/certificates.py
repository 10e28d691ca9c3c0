"""Certificates for servers on loopback. Each is `certificate.pem` in its folder, with `key.pem`."""

import ssl
import subprocess

_REQUEST = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"


def certify(folder, name="IP:127.0.0.1", authority=None):
    """Signed by itself, unless `authority` is the result of `make_authority`."""
    options = ["-subj", "/CN=server", "-addext", f"subjectAltName={name}"]
    if authority:
        options += ["-CA", authority, "-CAkey", authority.with_name("key.pem")]
        options += ["-addext", "basicConstraints=CA:FALSE"]
    return _make(folder, options)


def make_authority(folder):
    return _make(folder, ["-subj", "/CN=authority", "-addext", "keyUsage=keyCertSign"])


def server_context(certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, certificate.with_name("key.pem"))
    return context


def _make(folder, options):
    folder.mkdir(exist_ok=True)
    files = ["-keyout", "key.pem", "-out", "certificate.pem"]
    subprocess.run(
        [*_REQUEST.split(), *files, *options], cwd=folder, check=True, capture_output=True
    )
    return folder / "certificate.pem"
