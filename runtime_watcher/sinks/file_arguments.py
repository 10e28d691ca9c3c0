"""The flags of `--write-file`. Each is a field of Settings."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable

from runtime_watcher.protocol.formats import FORMATS
from runtime_watcher.settings import Settings


def add_file_arguments(parser: argparse.ArgumentParser, duration: Callable[[str], float]) -> None:
    add = parser.add_argument_group("programs that read a file").add_argument
    add("--write-file", metavar="PATH", help="keep this file current")
    add("--file-format", choices=list(FORMATS), help="default: dotenv")
    add("--template", metavar="PATH", help="or fill in this file's {{ KEY }} and {{ KEY | json }}")
    add("--file-mode", type=_mode, metavar="OCTAL", help="default: 600")
    add("--file-owner", metavar="USER:GROUP", help="either or both, by name or number")
    add(
        "--reload-command",
        metavar="SHELL",
        help="run this when the file has changed; if it fails, the old file is put back",
    )
    add(
        "--reload-timeout",
        type=duration,
        metavar="SECONDS",
        help=f"a reload that takes longer has failed; default: {Settings.reload_timeout:g}",
    )


def _mode(text: str) -> int:
    if not re.fullmatch("0?[4-7][0-7][0-7]", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a mode like 640")
    return int(text, 8)
