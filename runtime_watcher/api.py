"""Requests to one application's routes. Redirects are not followed: they would carry the token."""

from __future__ import annotations

import json
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlsplit

from runtime_watcher.errors import Misconfigured, Refused, Unavailable, WatcherError
from runtime_watcher.settings import Settings

_CONNECT_SECONDS = 3.0
_MAX_PROBLEM_BYTES = 64 * 1024
_MAX_ANSWER_BYTES = 16 * 1024 * 1024


class NotSent(Unavailable):
    """No connection was made, so the server cannot have acted."""


class Api:
    def __init__(self, settings: Settings) -> None:
        try:
            url = urlsplit(settings.url)
            self._host, self._port = url.hostname or "", url.port
            valid = url.scheme in ("http", "https") and self._host and not url.username
        except ValueError:
            valid = False
        if not valid:
            raise Misconfigured("HYAC_URL must look like https://env.example.com, with no password")
        self.origin = f"{url.scheme}://{url.netloc}"
        self._app_id = settings.app_id
        prefix = quote(url.path.rstrip("/"), safe="/%")
        self._path = f"{prefix}/api/v1/applications/{quote(settings.app_id, safe='')}/"
        self._headers = {"Authorization": f"Bearer {settings.token}", "User-Agent": "hyac-watcher"}
        self._tls = _tls_context(settings.ca_file) if url.scheme == "https" else None

    @contextmanager
    def request(
        self, route: str, headers: Mapping[str, str], timeout: float, body: bytes | None = None
    ) -> Iterator[HTTPResponse]:
        """Yield a successful response. Every failure, also while reading, is a WatcherError."""
        with closing(self._connect()) as connection:
            try:
                connection.sock.settimeout(timeout)
                method = "GET" if body is None else "POST"
                connection.request(method, self._path + route, body, {**self._headers, **headers})
                with connection.getresponse() as response:
                    if response.status >= 300:
                        raise self._failure(response)
                    yield response
            except (OSError, HTTPException) as error:
                raise Unavailable(f"lost {self.origin}: {_describe(error)}") from None

    def post(self, route: str, data: object, timeout: float, idempotency_key: str = "") -> Any:
        headers = {"Content-Type": "application/json"}
        if idempotency_key:
            headers["Idempotency-Key"] = idempotency_key
        with self.request(route, headers, timeout, json.dumps(data).encode()) as response:
            answer = response.read(_MAX_ANSWER_BYTES)
        try:
            return json.loads(answer) if answer else None
        except ValueError:
            raise Unavailable(f"{self.origin} did not answer with JSON") from None

    def _connect(self) -> HTTPConnection:
        try:
            connection = (
                HTTPSConnection(self._host, self._port, timeout=_CONNECT_SECONDS, context=self._tls)
                if self._tls
                else HTTPConnection(self._host, self._port, timeout=_CONNECT_SECONDS)
            )
            connection.connect()
        except ssl.SSLCertVerificationError as error:
            raise Misconfigured(
                f"the certificate of {self.origin} is not trusted ({error.verify_message}); "
                "for a private authority, give --ca-file or set HYAC_CA_FILE"
            ) from None
        except OSError as error:
            raise NotSent(f"cannot reach {self.origin}: {_describe(error)}") from None
        except (HTTPException, UnicodeError):
            raise Misconfigured("the host in HYAC_URL is not a valid name") from None
        return connection

    def _failure(self, response: HTTPResponse) -> WatcherError:
        detail = _detail(response)
        answer = f"{self.origin} answered {response.status} for application {self._app_id}"
        if response.status >= 500 or response.status in (408, 429):
            return Unavailable(f"{answer}: {detail or response.reason}")
        # A proxy's own 403 or 404 is no verdict on the token, and must not erase the cache.
        if not detail:
            return Misconfigured(f"{answer}: {response.reason}; check HYAC_URL and any proxy")
        kind = Refused if response.status in (401, 403, 404) else Misconfigured
        return kind(f"{answer}: {detail}")


def _tls_context(ca_file: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file or None)
    except OSError as error:
        raise Misconfigured(f"cannot use the CA file {ca_file}: {_describe(error)}") from None


def _detail(response: HTTPResponse) -> str:
    """The explanation in an RFC 9457 document, on one line; empty for any other body."""
    try:
        return " ".join(json.loads(response.read(_MAX_PROBLEM_BYTES))["detail"].split())
    except (ValueError, LookupError, TypeError, AttributeError):
        return ""


def _describe(error: Exception) -> str:
    # The text of an HTTPException can quote the response, which holds values.
    return (error.strerror or str(error)) if isinstance(error, OSError) else type(error).__name__
