"""Writing variables in each format. One that a format cannot hold is refused by name."""

import base64
import json
import re
import shlex
from collections.abc import Callable, Mapping

import yaml

from applications.errors import Refusal

Values = Mapping[str, str]

# Docker reads lines with Go's bufio.Scanner, whose buffer must hold a line and its end.
_DOCKER_LINE_BYTES = 64 * 1024 - 1
# Bash evaluates what is assigned to these as arithmetic or as a prompt, and both can run commands.
_EVALUATED = frozenset(
    """BASHPID HISTCMD LINENO MAILCHECK OPTIND RANDOM SECONDS SRANDOM
    PROMPT_COMMAND PS0 PS1 PS2 PS4""".split()
)
_KUBERNETES_NAME_LENGTH = 253


def as_json(variables: Values) -> str:
    return json.dumps(dict(variables), indent=2, ensure_ascii=False, sort_keys=True) + "\n"


def as_yaml(variables: Values) -> str:
    return _dump(_quoted(variables))


def as_kubernetes(variables: Values, app_id: str) -> str:
    _check("kubernetes", variables, _kubernetes_problem)
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in variables.items()}
    name = re.sub("[^a-z0-9]+", "-", app_id.lower()).strip("-")
    return _dump(
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": _Quoted(name)},
            "type": "Opaque",
            "data": _quoted(encoded),
        }
    )


def as_shell(variables: Values) -> str:
    _check("shell", variables, _shell_problem)
    return "".join(f"export {k}={shlex.quote(v)}\n" for k, v in sorted(variables.items()))


def as_docker(variables: Values) -> str:
    _check("docker", variables, _docker_problem)
    return "".join(f"{key}={value}\n" for key, value in sorted(variables.items()))


def _shell_problem(key: str, value: str) -> str | None:
    if not key.isidentifier():
        return "a shell cannot name a variable with '.' or '-'"
    if key in _EVALUATED and not value.isdecimal():
        return "a shell would evaluate this variable's value"
    return None


def _docker_problem(key: str, value: str) -> str | None:
    if "\n" in value or "\r" in value:
        return "Docker's env file cannot hold a line break"
    if len(f"{key}={value}".encode()) > _DOCKER_LINE_BYTES:
        return f"a line of Docker's env file has at most {_DOCKER_LINE_BYTES} bytes"
    return None


def _kubernetes_problem(key: str, _value: str) -> str | None:
    too_long = len(key) > _KUBERNETES_NAME_LENGTH
    return f"a Secret's key has at most {_KUBERNETES_NAME_LENGTH} characters" if too_long else None


def _check(name: str, variables: Values, problem: Callable[[str, str], str | None]) -> None:
    causes = {key: cause for key, value in variables.items() if (cause := problem(key, value))}
    if causes:
        named = [f"{key}: {cause}." for key, cause in causes.items()]
        if len(named) > 5:
            named[5:] = [f"{len(named) - 5} more like these."]
        advice = f"Nothing was exported as {name}; dotenv, json and yaml hold any variable."
        raise Refusal(" ".join([*named, advice]), causes)


class _Quoted(str):
    """YAML's versions disagree on which bare words are text: 1e3, 0o17, y."""


class _Dumper(yaml.CSafeDumper):
    pass


_Dumper.add_representer(
    _Quoted, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", str(text), '"')
)


def _quoted(variables: Values) -> dict[str, str]:
    return {
        _Quoted(key) if key.lower() in ("y", "n") else key: _Quoted(value)
        for key, value in sorted(variables.items())
    }


def _dump(data: Mapping[str, object]) -> str:
    return yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=-1)
