"""The formats by name."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePath

from applications.errors import Invalid
from envvars.files import docker, dotenv, structured, writers
from envvars.files.parsed import BadFile, Parsed
from runtime_watcher.protocol.dotenv import render
from runtime_watcher.protocol.limits import MAX_REQUEST_BYTES

READERS: dict[str, Callable[[str], Parsed]] = {
    "dotenv": dotenv.read,
    "json": structured.read_json,
    "yaml": structured.read_yaml,
    "docker": docker.read,
    "kubernetes": structured.read_yaml,
}
_BY_SUFFIX = {".json": "json", ".yaml": "yaml", ".yml": "yaml", ".list": "docker"}


@dataclass(frozen=True)
class Writer:
    write: Callable[[writers.Values, str], str]  # Takes the variables and the application's id.
    suffix: str
    media_type: str = "text/plain"


WRITERS = {
    "dotenv": Writer(lambda values, _: render(values), ".env"),
    "json": Writer(lambda values, _: writers.as_json(values), ".json", "application/json"),
    "yaml": Writer(lambda values, _: writers.as_yaml(values), ".yaml", "application/yaml"),
    "shell": Writer(lambda values, _: writers.as_shell(values), ".sh"),
    "docker": Writer(lambda values, _: writers.as_docker(values), ".env.list"),
    "kubernetes": Writer(writers.as_kubernetes, ".secret.yaml", "application/yaml"),
}


def format_of(file_name: str) -> str:
    return _BY_SUFFIX.get(PurePath(file_name).suffix.lower(), "dotenv")


def read(data: bytes, format_name: str) -> Parsed:
    if format_name not in READERS:
        raise Invalid({"format": f"choose one of {', '.join(READERS)}"})
    if len(data) > MAX_REQUEST_BYTES:
        raise BadFile("", f"a file has at most {MAX_REQUEST_BYTES} bytes")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        cause = "the file's encoding is not UTF-8. Save it again as UTF-8, not UTF-16 or ANSI"
        raise BadFile(f"line {line}", cause) from None
    return READERS[format_name](text)
