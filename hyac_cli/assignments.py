"""`KEY=VALUE` arguments, and values that stay out of the shell's history."""

import re
import sys
from collections.abc import Sequence

import typer

from hyac_cli import files
from hyac_cli.exits import Code, Failure
from runtime_watcher.protocol import limits


def values(arguments: Sequence[str]) -> dict[str, str]:
    """A bare KEY takes its value from a hidden prompt, or from standard input."""
    pairs = [argument.partition("=") for argument in arguments]
    for position, (key, _, _) in enumerate(pairs, start=1):
        # Not repeated, as it may be the rest of a value that lacked quotes.
        if problem := limits.key_problem(key):
            raise Failure(Code.USAGE, f"Argument {position} is not KEY=VALUE: {problem}.")
    if len({key for key, _, _ in pairs}) < len(pairs):
        raise Failure(Code.USAGE, "A key is given twice.")
    if sum(not equals for _, equals, _ in pairs) > 1 and not sys.stdin.isatty():
        message = "Write KEY=VALUE. Only one key can take its value from standard input."
        raise Failure(Code.USAGE, message)
    return {
        key: value if equals else asked(f"Value of {key}", "For an empty value, write KEY=.")
        for key, equals, value in pairs
    }


def asked(prompt: str, if_empty: str) -> str:
    """From a hidden prompt, or from standard input."""
    if sys.stdin.isatty():
        return str(typer.prompt(prompt, hide_input=True, err=True))
    text = files.read(files.STANDARD_STREAM, limits.MAX_VALUE_BYTES + 2).decode()
    # `echo` adds a line end to a password, and Windows a byte-order mark. A PEM stays whole.
    line = re.fullmatch(r"\ufeff?([^\r\n]*)(?:\r?\n)?", text)
    value = line[1] if line else text
    if not value:
        # Most likely the command before the pipe failed.
        raise Failure(Code.USAGE, f"Standard input is empty. {if_empty}")
    return value
