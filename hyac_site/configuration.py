"""Where settings come from: the environment first, then `server.env` in the data folder."""

import os
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path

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


def networks(name: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(text.strip(), strict=False) for text in env.list(name, default=[])]
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} takes networks such as 10.0.0.0/8: {error}.") from None
