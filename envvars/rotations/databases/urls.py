"""An administrator's URL. No driver sees its text, so none can find a file or a host in it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from applications.errors import Invalid

MAX_LENGTH = 2000
_MOST_HOSTS = 10
_HOST = re.compile(r"(?:([a-z0-9_][a-z0-9_.-]{0,252})|\[([0-9a-f:.]+)\])(?::([0-9]{1,5}))?")
_ESCAPING = "In a password, write @ as %40, / as %2F, ? as %3F and # as %23"

Host = tuple[str, int]


@dataclass(frozen=True)
class Dialect:
    port: int
    # The only options taken, each with its values; none stands for any.
    options: Mapping[str, tuple[str, ...]]
    many_hosts: bool = False


@dataclass(frozen=True)
class Url:
    scheme: str
    hosts: list[Host]
    user: str = field(repr=False)
    password: str = field(repr=False)
    database: str
    options: dict[str, str]

    @property
    def servers(self) -> list[str]:
        """The part that may be shown."""
        return [shown(host) for host in self.hosts]


def shown(host: Host) -> str:
    name, port = host
    return f"[{name}]:{port}" if ":" in name else f"{name}:{port}"


def parse(text: str, dialect: Dialect) -> Url:
    text = text.strip()
    if len(text) > MAX_LENGTH or not unquote(text).isprintable():
        raise _bad(f"it must be one line of at most {MAX_LENGTH} characters")
    try:
        parts = urlsplit(text)
    except ValueError:
        raise _bad(f"it is not a URL. {_ESCAPING}") from None
    login, _, places = parts.netloc.rpartition("@")
    hosts = [host for place in places.split(",") if (host := host_of(place, dialect.port))]
    if len(hosts) <= places.count(",") or "@" in parts.path + parts.query or "#" in text:
        raise _bad(f"write it as {parts.scheme}://USER:PASSWORD@HOST:PORT/DATABASE. {_ESCAPING}")
    if len(hosts) > (most := _MOST_HOSTS if dialect.many_hosts else 1):
        raise _bad(f"it can name at most {most} host(s)")
    user, _, password = login.partition(":")
    database, options = unquote(parts.path[1:]), _options(parts.query, dialect)
    return Url(parts.scheme, hosts, unquote(user), unquote(password), database, options)


def host_of(place: str, default_port: int) -> Host | None:
    match = _HOST.fullmatch(place.lower())
    if not match or not 0 < (port := int(match[3] or default_port)) < 65536:
        return None
    return match[1] or match[2], port


def _options(query: str, dialect: Dialect) -> dict[str, str]:
    known, options = {name.lower(): name for name in dialect.options}, {}
    for typed, value in parse_qsl(query, keep_blank_values=True):
        if not (name := known.get(typed.lower())):
            which = f"the option {typed}" if re.fullmatch(r"[A-Za-z_-]{1,40}", typed) else "one"
            raise _bad(f"it takes only the options {', '.join(dialect.options)}, and not {which}")
        if (values := dialect.options[name]) and (value := value.lower()) not in values:
            raise _bad(f"{name} takes {', '.join(values)}")
        options[name] = value
    return options


def _bad(cause: str) -> Invalid:
    return Invalid({"url": cause})
