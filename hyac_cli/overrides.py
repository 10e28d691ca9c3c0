"""Local dotenv files, whose values win over the application's. They never leave this machine."""

import io
from collections.abc import Sequence
from pathlib import Path

from dotenv.parser import parse_stream

from hyac_cli import files
from hyac_cli.exits import Code, Failure
from runtime_watcher.protocol import limits


def read(paths: Sequence[Path]) -> dict[str, str]:
    """Of several, the later wins."""
    return {key: value for path in paths for key, value in _read(path).items()}


def _read(path: Path) -> dict[str, str]:
    try:
        text = files.read(path, limits.MAX_TOTAL_BYTES).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Failure(Code.USAGE, f"{path} is not UTF-8. Save it again as that.") from None
    values = {}
    for binding in parse_stream(io.StringIO(text, newline=None)):
        if binding.key is None and not binding.error:
            continue
        if binding.key is None or binding.value is None:
            problem: str | None = "this is not KEY=value, or a quote is never closed"
        else:
            problem = limits.key_problem(binding.key) or limits.value_problem(binding.value)
            values[binding.key] = binding.value
        if problem:
            spelled, line = binding.original
            line += spelled[: -len(spelled.lstrip())].count("\n")
            raise Failure(Code.USAGE, f"{path}, line {line}: {problem}. Nothing was run.")
    return values
