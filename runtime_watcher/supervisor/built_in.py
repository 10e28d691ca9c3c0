"""Finds the keys that were used before Python started, where no agent could see it.

An entry script that builds DATABASE_URL from DB_PASSWORD leaves a program that never reads the
password, and still has a copy of it.
"""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Optional
from urllib.parse import quote

from runtime_watcher.protocol.limits import RESERVED_PREFIX

# For each key, the value that was used, and where.
BuiltIn = dict[str, tuple[Optional[str], str]]

_MENTION = re.compile(r"\$\{?([A-Za-z_]\w*)|\benvsubst\b")
_SHELL = re.compile(r"(^|[/ ])(a|ba|da|k|z)?sh( |$)")
_LONGEST_SCRIPT = 1024 * 1024
# A shorter value, such as "true", is too often there by chance.
_SHORTEST_VALUE = 6
# The shell and the watcher set these themselves.
_UNCHOSEN = (b"_", b"PWD", b"OLDPWD", b"NODE_OPTIONS", b"PYTHONPATH")


def in_scripts(command: Sequence[str], variables: Mapping[str, str]) -> BuiltIn:
    """What the command's own shell scripts name. envsubst may use any key."""
    found: BuiltIn = {}
    for place, line in _script_lines(command):
        for name in _MENTION.findall(line):
            for key in [name] if name else variables:
                found.setdefault(key, (variables.get(key), place))
    found.pop("PYTHONPATH", None)  # A process never has it as it is stored.
    return found


def in_what_was_given(
    environ: Mapping[bytes, bytes],
    ours: Collection[bytes],
    chosen: Collection[bytes],
    arguments: Sequence[str],
) -> BuiltIn:
    """Values of ours that a new process has in an argument, or in a variable its parent set."""
    texts = {"its arguments": "\0".join(arguments)}
    for name in chosen:
        if name not in _UNCHOSEN and not name.startswith(RESERVED_PREFIX.encode()):
            texts[f"${name.decode(errors='replace')}"] = environ[name].decode(errors="replace")
    everything = "\0".join(texts.values())
    found: BuiltIn = {}
    for name in ours:
        value = environ[name].decode(errors="replace")
        if name not in _UNCHOSEN and len(value) >= _SHORTEST_VALUE and _has(everything, value):
            place = next(place for place, text in texts.items() if _has(text, value))
            found[name.decode(errors="replace")] = value, place
    return found


def _has(text: str, value: str) -> bool:
    return value in text or ("%" in text and quote(value, safe="") in text)


def _script_lines(command: Sequence[str]) -> Iterator[tuple[str, str]]:
    after_a_shell = False
    for word in command:
        lines = _read(word if os.path.isfile(word) else shutil.which(word))
        has_shebang = bool(lines) and lines[0].startswith("#!")
        if _SHELL.search(lines[0]) if has_shebang else after_a_shell:
            path = word.encode(errors="replace").decode()
            yield from ((f"{path}:{number}", line) for number, line in enumerate(lines, 1))
        if after_a_shell:
            yield "the command line", word
        after_a_shell = after_a_shell or bool(_SHELL.fullmatch(os.path.basename(word)))


def _read(path: str | None) -> list[str]:
    """No lines, for anything but a text file."""
    if path:
        with suppress(OSError), open(path, "rb") as file:
            if b"\0" not in file.peek():
                return file.read(_LONGEST_SCRIPT).decode(errors="replace").split("\n")
    return []
