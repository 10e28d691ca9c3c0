"""Where settings come from: the environment first, then `server.env` in the data folder."""

import os
import re
import sys
from configparser import ConfigParser
from importlib import import_module
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

import environ
from django.core.exceptions import ImproperlyConfigured
from dotenv import dotenv_values

DATA_DIR = Path(os.environ.get("HYAC_DATA_DIR") or Path(__file__).resolve().parent.parent / ".data")


class _Env(environ.Env):  # type: ignore[misc]
    # A copy, so that the file's secrets stay out of os.environ and so out of child processes.
    ENVIRON = {**dotenv_values(DATA_DIR / "server.env", interpolate=False), **os.environ}


env = _Env()


def required(name: str) -> str:
    value: str | None = env.ENVIRON.get(name)
    if not value:
        raise ImproperlyConfigured(
            f"{name} is set neither in the environment nor in {DATA_DIR / 'server.env'}. "
            "Set it, or run scripts/start once to make a local stack."
        )
    return value


def flag(name: str, default: bool) -> bool:
    """Strictly, so that a mistyped word cannot turn a protection off."""
    word = env.str(name, str(default)).strip().lower()
    if word not in ConfigParser.BOOLEAN_STATES:
        raise ImproperlyConfigured(f"{name} takes true or false, without quotes.")
    return ConfigParser.BOOLEAN_STATES[word]


def count(name: str, default: int) -> int:
    digits = env.str(name, "").strip() or str(default)
    if not re.fullmatch("[1-9][0-9]{0,5}", digits):
        raise ImproperlyConfigured(f"{name} takes a whole number from 1 to 999999, with no unit.")
    return int(digits)


def words(name: str) -> list[str]:
    return str(env.str(name, "")).replace(",", " ").split()


def networks(name: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(word, strict=False) for word in words(name)]
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} takes networks such as 10.0.0.0/8: {error}.") from None


def web_address(name: str, default: str) -> str:
    address: str = env.str(name, "").strip().rstrip("/") or default
    if address and not re.fullmatch(r"https?://[^\s/\"']+(/\S*)?", address):
        raise ImproperlyConfigured(f"{name} takes an address such as https://host.example.com.")
    return address


def redis_url(name: str) -> str:
    """In the spelling that redis-py and Celery both take. Celery alone would trust any server."""
    try:
        url = urlsplit(required(name).strip())
        valid = url.scheme in ("redis", "rediss") and url.hostname and url.port != 0
    except ValueError:
        valid = False
    if not valid or not re.fullmatch("/?[0-9]*", url.path):
        raise ImproperlyConfigured(
            f"{name} takes redis://HOST:PORT/NUMBER, or rediss:// for TLS. "
            "Sentinel, Cluster and Unix sockets are not supported."
        )
    options = dict(parse_qsl(url.query))
    if url.scheme == "rediss":
        check = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
        if check not in ("required", "optional", "none"):
            raise ImproperlyConfigured(f"{name} takes ssl_cert_reqs=required, optional or none.")
        options["ssl_cert_reqs"] = check
        options.setdefault("ssl_check_hostname", str(check != "none"))
    elif any(option.startswith("ssl_") for option in options):
        raise ImproperlyConfigured(f"{name} takes ssl_ options only after rediss://.")
    return url._replace(query=urlencode(options)).geturl()


def load_settings() -> None:
    """Or exit with one line. Django would show a traceback, or only "Unknown command"."""
    try:
        import_module(os.environ.setdefault("DJANGO_SETTINGS_MODULE", "hyac_site.settings"))
    except ImproperlyConfigured as error:
        sys.exit(f"error: {error}")
