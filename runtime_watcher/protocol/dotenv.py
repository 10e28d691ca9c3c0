"""The dotenv text that both `--write-file` and the server's export produce.

Sourcing it runs nothing. Its readers disagree on escapes, so `misreaders` says who gets a value
wrong where no spelling suits them all.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

SHELL, COMPOSE, NODE, PYTHON = "a shell", "Compose", "Node.js", "python-dotenv"

# Bash evaluates what is assigned to these as arithmetic or as a prompt, and both can run commands.
_EVALUATED = frozenset(
    """BASHPID HISTCMD LINENO MAILCHECK OPTIND RANDOM SECONDS SRANDOM
    PROMPT_COMMAND PS0 PS1 PS2 PS4""".split()
)
_BARE = re.compile(r"[A-Za-z0-9_./:@%+,=-]*")
# Parsers disagree on what these mean between single quotes.
_NEEDS_DOUBLE_QUOTES = re.compile(r"['\r]|\\\\|\\\Z")
# Between double quotes, these can run a command. Any other `$` is left as it is, because Node.js
# and python-dotenv would keep a backslash before it.
_RUNS = re.compile(r"\$[({\[]|`")
_SHELL_EXPANDS = re.compile(r"\$[\w$!#*?@-]", re.ASCII)
_COMPOSE_EXPANDS = re.compile(r"\$[A-Za-z_$]")
_PYTHON_EXPANDS = re.compile(r"\$\{[^}:$]*(?:\}|:-|\$)")

# "C:\new" is a path to a person and has a line break to a parser, and tools disagree on \$.
# This comment tells an import that every backslash on the line is an escape.
PATH_OR_ESCAPE = re.compile(r'"(?:[A-Za-z]:|\.\.?)\\[abfnrtv]')
ESCAPES_MEANT = "# escaped"


def render(variables: Mapping[str, str]) -> str:
    return "".join(
        f"{_assignment(key, value)}{_quote(value)}\n" for key, value in sorted(variables.items())
    )


def shell_problem(key: str, value: str) -> str | None:
    if not key.isidentifier():
        return "a shell cannot name a variable with '.' or '-'"
    if key in _EVALUATED and not value.isdecimal():
        return "a shell would evaluate this variable's value"
    return None


def misreaders(key: str, value: str) -> list[str]:
    """Those who would not get `value` from its line."""
    spelled = _quote(value)
    double = spelled.startswith('"')
    escaped = set(re.findall(r"\\(.)", spelled)) if double else set()
    expands = double and "$" not in escaped
    wrong = {
        SHELL: shell_problem(key, value)
        or escaped & set("nr")
        or (expands and _SHELL_EXPANDS.search(value)),
        COMPOSE: "`" in escaped or (expands and _COMPOSE_EXPANDS.search(value)),
        NODE: escaped - {"n"},
        PYTHON: escaped & set("$`") or _PYTHON_EXPANDS.search(value),
    }
    return [reader for reader, cause in wrong.items() if cause]


def _assignment(key: str, value: str) -> str:
    """A shell takes `a.b=1` for a command's name. These lines set nothing in a shell."""
    if not key.isidentifier():
        return f"export {key}="
    return f"export {key} =" if shell_problem(key, value) else f"{key}="


def _quote(value: str) -> str:
    if _BARE.fullmatch(value):
        return value
    if not _NEEDS_DOUBLE_QUOTES.search(value):
        return f"'{value}'"
    runs = _RUNS.search(value)
    text = re.sub(r'[\\"$`]' if runs else r'[\\"]', r"\\\g<0>", value).replace("\r", "\\r")
    if text != value:
        # Node.js ends a value at \", and would take the lines that follow for variables.
        text = text.replace("\n", "\\n")
    quoted = f'"{text}"'
    return f"{quoted} {ESCAPES_MEANT}" if runs or PATH_OR_ESCAPE.match(quoted) else quoted
