"""Which proxy leads to the server. `hyac` and the watcher both ask here."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

# A proxy's loopback is not ours.
_ALWAYS_DIRECT = ("localhost", "127.0.0.0/8", "::1")
_WITH_PORT = re.compile(r"(?:\[(?P<bracketed>.*)\]|(?P<name>[^:]*))(?::(?P<port>\d+))?")


def proxy_for(server_url: str, environ: Mapping[str, str]) -> str | None:
    """The proxy's URL, which may hold a password."""
    url = urlsplit(server_url)
    proxy = _setting(environ, f"{url.scheme}_proxy") or _setting(environ, "all_proxy")
    if not proxy:
        return None
    host, port = (
        (url.hostname or "").rstrip("."),
        url.port or (443 if url.scheme == "https" else 80),
    )
    exempt = _setting(environ, "no_proxy").lower().replace(",", " ").split()
    if any(_covers(entry, host, port) for entry in (*_ALWAYS_DIRECT, *exempt)):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _setting(environ: Mapping[str, str], name: str) -> str:
    return environ.get(name, environ.get(name.upper(), "")).strip()


def _covers(entry: str, host: str, port: int) -> bool:
    """An entry that makes no sense covers nothing: it may be meant for another program."""
    entry = entry.rpartition("://")[2]
    if parts := _WITH_PORT.fullmatch(entry):
        if parts["port"] and int(parts["port"]) != port:
            return False
        entry = parts["bracketed"] or parts["name"] or ""
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False)
    domain = entry.lstrip("*").strip(".")
    return entry == "*" or host == domain or host.endswith(f".{domain}")
