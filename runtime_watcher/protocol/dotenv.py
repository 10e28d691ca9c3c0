"""The dotenv text that both `--write-file` and the server's export produce."""

from __future__ import annotations

import re
from collections.abc import Mapping

_BARE = re.compile(r"[A-Za-z0-9_./:@%+,=-]*")
# Parsers disagree on what these mean between single quotes.
_NEEDS_DOUBLE_QUOTES = re.compile(r"['\r\n]|\\\\|\\\Z")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})

# "C:\new" is a path to a person and has a line break to a parser. An import refuses it, unless
# this comment follows.
PATH_OR_ESCAPE = re.compile(r'"(?:[A-Za-z]:|\.\.?)\\[abfnrtv]')
ESCAPES_MEANT = "# escaped"


def render(variables: Mapping[str, str]) -> str:
    return "".join(f"{key}={_quote(value)}\n" for key, value in sorted(variables.items()))


def _quote(value: str) -> str:
    if _BARE.fullmatch(value):
        return value
    if _NEEDS_DOUBLE_QUOTES.search(value):
        quoted = f'"{value.translate(_ESCAPES)}"'
        return f"{quoted} {ESCAPES_MEANT}" if PATH_OR_ESCAPE.match(quoted) else quoted
    return f"'{value}'"
