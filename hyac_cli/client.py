"""The API, as the command calls it. httpx is imported on first use, to keep --help quick."""

from __future__ import annotations

import itertools
import os
import re
import time
import uuid
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, quote, urlsplit

from hyac_cli.exits import Code, Failure
from runtime_watcher.protocol.problems import own_problem
from runtime_watcher.protocol.proxies import proxy_for

if TYPE_CHECKING:
    import httpx

Document = dict[str, Any]

TIMEOUT_SECONDS = 60
RETRY_PAUSES = (0.2, 0.8, 2.0)
_PASSING_TROUBLE = (502, 503, 504)
_CODES = {401: Code.NOT_ALLOWED, 403: Code.NOT_ALLOWED, 404: Code.NOT_FOUND, 409: Code.CONFLICT}


def route(*parts: object) -> str:
    """A path under /api/v1/. What a user typed stays one part of it."""
    if any(str(part) in ("", ".", "..") or "/" in str(part) for part in parts):
        raise Failure(Code.USAGE, "An id or a name cannot be empty, '.' or '..', or hold a '/'.")
    return "".join(f"{quote(str(part), safe='')}/" for part in parts)


def app_route(app_id: str, *parts: object) -> str:
    return route("applications", app_id, *parts)


class Client:
    """Set up from HYAC_URL, HYAC_TOKEN and HYAC_CA_FILE. Every error is a Failure."""

    def __init__(self) -> None:
        import ssl

        import httpx

        self.url, token = _server_url(), _token()
        try:
            # Loading the system's authorities takes longer than a request, so only for https.
            secure = self.url.startswith("https")
            ca_file = os.environ.get("HYAC_CA_FILE") or None
            tls = ssl.create_default_context(cafile=ca_file) if secure else None
        except OSError as error:
            raise Failure(Code.USAGE, f"HYAC_CA_FILE cannot be read: {error.strerror}.") from None
        self._proxy = _proxy(self.url)
        self._http = httpx.Client(
            base_url=f"{self.url}/api/v1/",
            headers={"Authorization": f"Bearer {token}", "User-Agent": "hyac-cli"},
            timeout=httpx.Timeout(TIMEOUT_SECONDS, connect=5),
            verify=tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            proxy=self._proxy,
            trust_env=False,
        )

    def get(self, path: str, **query: object) -> Any:
        return self.call("GET", path, query=query)

    def post(self, path: str, body: Document | None = None, *, repeatable: bool = False) -> Any:
        """Pass `repeatable` if the route honours Idempotency-Key, or changes nothing."""
        return self.call("POST", path, json=body or {}, repeatable=repeatable)

    def delete(self, path: str, **query: object) -> Any:
        return self.call("DELETE", path, query=query)

    def pages(self, path: str, **query: object) -> Iterator[Document]:
        while True:
            page = self.get(path, **query)
            yield page
            if not page["next"]:
                return
            # Only the link's query: the token goes to HYAC_URL and nowhere else.
            query = dict(parse_qsl(urlsplit(page["next"]).query))

    def rows(self, path: str, most: int | None = None, **query: object) -> list[Document]:
        """The results of a list, across its pages."""
        pages = self.pages(path, limit=min(most or 1000, 1000), **query)
        return list(itertools.islice((row for page in pages for row in page["results"]), most))

    def call(self, method: str, path: str, **options: Any) -> Any:
        response = self.send(method, path, **options)
        try:
            return response.json() if response.content else None
        except ValueError:
            message = f"{self.url} did not answer with JSON. Is HYAC_URL a Hyac Env server?"
            raise Failure(Code.UNAVAILABLE, message) from None

    def send(
        self,
        method: str,
        path: str,
        *,
        query: Document | None = None,
        repeatable: bool = False,
        **options: Any,
    ) -> httpx.Response:
        """A request that may have reached the server is sent again only if that is harmless."""
        import httpx

        repeatable = repeatable or method == "GET"
        options["params"] = {k: v for k, v in (query or {}).items() if v is not None and v != ""}
        options["headers"] = {} if method == "GET" else {"Idempotency-Key": uuid.uuid4().hex}
        maybe_stored = False
        for pause in (*RETRY_PAUSES, None):
            try:
                response = self._http.request(method, path, **options)
            except httpx.RequestError as error:
                unsent = isinstance(
                    error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError
                )
                maybe_stored |= method != "GET" and not unsent
                failure, again = self._unreachable(error, maybe_stored), repeatable or unsent
            else:
                if response.is_success:
                    return response
                failure = self._refusal(response)
                again = repeatable and response.status_code in _PASSING_TROUBLE
            if pause is None or not again:
                break
            time.sleep(pause)
        raise failure

    def _unreachable(self, error: Exception, maybe_stored: bool) -> Failure:
        message = f"{self.url} did not answer: {str(error).rstrip('.') or type(error).__name__}."
        if self._proxy:
            message += f" It was asked through the proxy {self._proxy.url}; see NO_PROXY."
        if "CERTIFICATE_VERIFY_FAILED" in message:
            message += " For a private authority, set HYAC_CA_FILE."
        if maybe_stored:
            message += " The change may have been made, so look before you repeat it."
        return Failure(Code.UNAVAILABLE, message)

    def _refusal(self, response: httpx.Response) -> Failure:
        status = response.status_code
        problem = own_problem(status, response.content)
        if not problem:
            message = (
                f"{self.url} answered {status} {response.reason_phrase}, not as Hyac Env does."
            )
            advice = " Set HYAC_URL to the final address." if response.is_redirect else ""
            return Failure(Code.UNAVAILABLE, message + advice)
        code = _CODES.get(status, Code.UNAVAILABLE if status >= 500 else Code.REFUSED)
        advice = " Check HYAC_TOKEN." if status == 401 else ""
        return Failure(code, problem["detail"] + advice, problem)


def _server_url() -> str:
    url = os.environ.get("HYAC_URL", "").strip().rstrip("/")
    # No user or query part, as the address is shown in messages.
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[\w./~-]*)?", url):
        message = "Set HYAC_URL to the server's address, such as https://env.example.org."
        raise Failure(Code.USAGE, message)
    return url


def _proxy(server_url: str) -> httpx.Proxy | None:
    """Its `url` has no password."""
    import httpx

    try:
        address = proxy_for(server_url, os.environ)
        if address and not address.lower().startswith(("http://", "https://")):
            raise ValueError
        return httpx.Proxy(address) if address else None
    except (ValueError, httpx.InvalidURL):
        message = "The proxy is not like http://HOST:PORT. Mend it, or add the server to NO_PROXY."
        raise Failure(Code.USAGE, message) from None


def _token() -> str:
    token = os.environ.get("HYAC_TOKEN", "").strip()
    # The HTTP library would quote a malformed header in its error.
    if not re.fullmatch(r"[!-~]+", token):
        raise Failure(Code.USAGE, "Set HYAC_TOKEN to a token, with no spaces or line breaks.")
    return token
