"""One request to a receiver, which may not be on a private network unless the settings allow it."""

import asyncio
import ipaddress
import socket
from collections.abc import Mapping

import httpx
from django.conf import settings

TIMEOUT_SECONDS = 5
# IPv6 ranges that end in an IPv4 address, to which a gateway passes the packet.
_EMBEDDING = [ipaddress.ip_network(n) for n in ("::ffff:0:0/96", "64:ff9b::/96", "::/96")]


class Undeliverable(Exception):
    """The text is shown to operators, so it never holds the URL."""


def is_allowed(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if any(address in network for network in settings.HYAC_WEBHOOK_ALLOWED_NETWORKS):
        return True
    if isinstance(address, ipaddress.IPv6Address):
        if any(address in network for network in _EMBEDDING):
            return is_allowed(str(ipaddress.IPv4Address(address.packed[-4:])))
        if address.sixtofour or address.is_site_local or address.is_reserved:
            return False
    return address.is_global and not address.is_multicast


def resolve(host: str) -> list[str]:
    return [str(found[4][0]) for found in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]


def post(url: str, headers: Mapping[str, str], body: str) -> int:
    """The answer's status. Redirects are not followed, and the answer's body is not read."""
    target = httpx.URL(url)
    try:
        addresses = resolve(target.raw_host.decode())
    except (OSError, UnicodeError):
        raise Undeliverable("The host name does not resolve.") from None
    if not all(map(is_allowed, addresses)):
        raise Undeliverable(
            "The host has a private or link-local address. "
            "A server's HYAC_WEBHOOK_ALLOWED_NETWORKS can allow it."
        )
    # The connection goes to the address that was checked, so a second look-up cannot change it.
    requests = [
        httpx.Request(
            "POST",
            target.copy_with(host=address),
            headers={**headers, "Host": target.netloc.decode()},
            content=body,
            extensions={
                "sni_hostname": target.raw_host.decode(),
                "timeout": {"connect": TIMEOUT_SECONDS / min(len(addresses), 2)},
            },
        )
        for address in addresses
    ]
    try:
        # httpx times each read alone, so a receiver that drips bytes needs a limit on the whole.
        return asyncio.run(asyncio.wait_for(_first_answer(requests), TIMEOUT_SECONDS))
    except (TimeoutError, httpx.TimeoutException):
        raise Undeliverable(f"No answer within {TIMEOUT_SECONDS} seconds.") from None
    except httpx.ConnectError as error:
        raise Undeliverable(f"Could not connect: {error}") from None
    except (httpx.TransportError, OSError):
        raise Undeliverable("The connection broke, or the answer was not HTTP.") from None


async def _first_answer(requests: list[httpx.Request]) -> int:
    # The bare transport, because httpx's client logs each URL.
    async with httpx.AsyncHTTPTransport() as transport:
        for request in requests[:-1]:
            try:
                return (await transport.handle_async_request(request)).status_code
            except (httpx.ConnectError, httpx.ConnectTimeout):
                continue
        return (await transport.handle_async_request(requests[-1])).status_code
