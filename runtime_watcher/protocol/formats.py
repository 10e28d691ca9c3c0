"""Writing variables in each format, for the server's export and for `--write-file` alike."""

from __future__ import annotations

import base64
import json
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from runtime_watcher.protocol import dotenv

Values = Mapping[str, str]

# An export's warnings, as a JSON list.
WARNINGS_HEADER = "Hyac-Warnings"

# Docker reads lines with Go's bufio.Scanner, whose buffer must hold a line and its end.
_DOCKER_LINE_BYTES = 64 * 1024 - 1
_SHELL_SYNTAX = re.compile(r"[\s$`;&|<>()'\"\\]")
_KUBERNETES_NAME_LENGTH = 253
# YAML's versions disagree on which bare words are text, so every value is quoted, and these keys.
_YAML_WORDS = frozenset("y n yes no on off true false null".split())
# What JSON leaves as it is, and YAML forbids or takes for a line break.
_YAML_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_BY_SUFFIX = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".list": "docker"}
# Warnings travel in a header, and nginx has 4 KiB for all of an answer's.
_NAMES_LENGTH = 300


class Unwritable(Exception):
    """A cause for each variable that cannot be written. None holds a value."""

    def __init__(self, causes: Mapping[str, str]) -> None:
        named = [f"{key}: {cause}." for key, cause in causes.items()]
        if len(named) > 5:
            named[5:] = [f"{len(named) - 5} more like these."]
        super().__init__(" ".join(named))
        self.causes = causes


@dataclass(frozen=True)
class Format:
    spell: Callable[[Values, str], str]  # Takes the variables and the application's id.
    suffix: str
    media_type: str = "text/plain"
    problem: Callable[[str, str], str | None] = lambda key, value: None
    warnings: Callable[[Values], list[str]] = lambda variables: []

    def write(self, variables: Values, app_id: str) -> str:
        ordered = dict(sorted(variables.items()))
        causes = {key: cause for key in ordered if (cause := self.problem(key, ordered[key]))}
        if causes:
            raise Unwritable(causes)
        return self.spell(ordered, app_id)


def format_of(file_name: str) -> str:
    return _BY_SUFFIX.get(PurePath(file_name).suffix.lower(), "dotenv")


def _json(variables: Values, _app_id: str) -> str:
    return json.dumps(variables, indent=2, ensure_ascii=False) + "\n"


def _yaml(variables: Values, _app_id: str) -> str:
    return "".join(_yaml_lines(variables)) or "{}\n"


def _kubernetes(variables: Values, app_id: str) -> str:
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in variables.items()}
    name = re.sub("[^a-z0-9]+", "-", app_id.lower()).strip("-")
    head = f'apiVersion: v1\nkind: Secret\nmetadata:\n  name: "{name}"\ntype: Opaque\ndata:'
    return "  ".join([f"{head}\n", *_yaml_lines(encoded)]) if encoded else f"{head} {{}}\n"


def _yaml_lines(variables: Values) -> list[str]:
    return [
        f"{_yaml_text(key) if key.lower() in _YAML_WORDS else key}: {_yaml_text(value)}\n"
        for key, value in variables.items()
    ]


def _yaml_text(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    return _YAML_UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)


def _shell(variables: Values, _app_id: str) -> str:
    return "".join(f"export {key}={shlex.quote(value)}\n" for key, value in variables.items())


def _docker(variables: Values, _app_id: str) -> str:
    return "".join(f"{key}={value}\n" for key, value in variables.items())


def _docker_problem(key: str, value: str) -> str | None:
    if "\n" in value or "\r" in value:
        return "Docker's env file cannot hold a line break"
    if len(f"{key}={value}".encode()) > _DOCKER_LINE_BYTES:
        return f"a line of Docker's env file has at most {_DOCKER_LINE_BYTES} bytes"
    return None


def _kubernetes_problem(key: str, _value: str) -> str | None:
    too_long = len(key) > _KUBERNETES_NAME_LENGTH
    return f"a Secret's key has at most {_KUBERNETES_NAME_LENGTH} characters" if too_long else None


def _dotenv_warnings(variables: Values) -> list[str]:
    misread: dict[str, list[str]] = {}
    for key, value in sorted(variables.items()):
        for reader in dotenv.misreaders(key, value):
            misread.setdefault(reader, []).append(key)
    warnings = []
    for reader, keys in misread.items():
        native = {dotenv.SHELL: "shell", dotenv.COMPOSE: "docker"}.get(reader, "json")
        holds = not any(FORMATS[native].problem(key, variables[key]) for key in keys)
        warnings.append(
            f"From dotenv, {reader} would misread {_names(keys)}. "
            f"The format {native if holds else 'json'} holds {'them' if keys[1:] else 'it'}."
        )
    return warnings


def _docker_warnings(variables: Values) -> list[str]:
    keys = [
        key
        for key, value in sorted(variables.items())
        if _SHELL_SYNTAX.search(value) or dotenv.shell_problem(key, value)
    ]
    advice = "Docker's format has no quotes, so never source this file"
    return [f"{advice}: a shell could run {_names(keys)}. Use dotenv for that."] if keys else []


def _names(keys: Sequence[str]) -> str:
    shown = ", ".join(keys)
    if len(shown) <= _NAMES_LENGTH:
        return shown
    first = shown[:_NAMES_LENGTH].split(", ")[:-1]
    return f"{', '.join(first)} and {len(keys) - len(first)} more"


FORMATS = {
    "dotenv": Format(lambda values, _: dotenv.render(values), ".env", warnings=_dotenv_warnings),
    "json": Format(_json, ".json", "application/json"),
    "yaml": Format(_yaml, ".yaml", "application/yaml"),
    "shell": Format(_shell, ".sh", problem=dotenv.shell_problem),
    "docker": Format(_docker, ".env.list", problem=_docker_problem, warnings=_docker_warnings),
    "kubernetes": Format(_kubernetes, ".secret.yaml", "application/yaml", _kubernetes_problem),
}
