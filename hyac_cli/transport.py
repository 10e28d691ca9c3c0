"""One request and its answer. Redirects are not followed, so a token goes to one server only."""

from __future__ import annotations

import http.client
import os
import ssl
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote, urlsplit

from hyac_cli.exits import Code, Failure
from runtime_watcher.protocol.proxies import proxy_for

if TYPE_CHECKING:
    import httpx

TIMEOUT_SECONDS = 60
_CONNECT_SECONDS = 5


class Answer(NamedTuple):
    status: int
    reason: str
    # By their names in lower case.
    headers: dict[str, str]
    content: bytes

    @property
    def text(self) -> str:
        return self.content.decode()


class NoAnswer(Exception):
    def __init__(self, error: Exception, *, sent: bool) -> None:
        super().__init__(str(error).rstrip(".") or type(error).__name__)
        self.sent = sent


class Transport:
    def __init__(self, url: str) -> None:
        self._url = url
        self.proxy = _proxy(url)
        try:
            # Loading the system's authorities takes longer than a request, so only for https.
            ca_file = os.environ.get("HYAC_CA_FILE") or None
            secure = url.startswith("https")
            self._tls = ssl.create_default_context(cafile=ca_file) if secure else None
        except OSError as error:
            raise Failure(Code.USAGE, f"HYAC_CA_FILE cannot be read: {error.strerror}.") from None

    def request(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Answer:
        # Importing httpx takes as long as a whole command, so only a proxy is worth it.
        send = self._through_the_proxy if self.proxy else self._directly
        return send(method, path, headers, body)

    def _directly(self, method: str, path: str, headers: Mapping[str, str], body: bytes) -> Answer:
        url, sent = urlsplit(self._url), False
        connection = (
            http.client.HTTPSConnection(url.netloc, timeout=_CONNECT_SECONDS, context=self._tls)
            if self._tls
            else http.client.HTTPConnection(url.netloc, timeout=_CONNECT_SECONDS)
        )
        try:
            with closing(connection):
                connection.connect()
                connection.sock.settimeout(TIMEOUT_SECONDS)
                sent = True
                # A server may refuse a large body, and hang up, before it has all been sent.
                with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                    connection.request(method, quote(url.path) + path, body or None, headers)
                response = connection.getresponse()
                named = {name.lower(): value for name, value in response.getheaders()}
                return Answer(response.status, response.reason, named, response.read())
        except (OSError, http.client.HTTPException) as error:
            raise NoAnswer(error, sent=sent) from None

    def _through_the_proxy(
        self, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> Answer:
        import httpx

        try:
            response = httpx.request(
                method,
                self._url + path,
                headers=headers,
                content=body,
                timeout=httpx.Timeout(TIMEOUT_SECONDS, connect=_CONNECT_SECONDS),
                verify=self._tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
                proxy=self.proxy,
                trust_env=False,
            )
        except httpx.RequestError as error:
            unsent = isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError)
            raise NoAnswer(error, sent=not unsent) from None
        return Answer(
            response.status_code, response.reason_phrase, dict(response.headers), response.content
        )


def _proxy(server_url: str) -> httpx.Proxy | None:
    """Its `url` has no password."""
    if not (address := proxy_for(server_url, os.environ)):
        return None
    import httpx

    with suppress(ValueError, httpx.InvalidURL):
        if address.lower().startswith(("http://", "https://")):
            return httpx.Proxy(address)
    message = "The proxy is not like http://HOST:PORT. Mend it, or add the server to NO_PROXY."
    raise Failure(Code.USAGE, message)
