"""Reading dotenv text. Where tools disagree on what a line means, this warns or refuses."""

import io
import re

from dotenv.parser import Binding, parse_stream

from envvars.files.parsed import (
    MAX_LINES,
    TOO_MANY_LINES,
    BadFile,
    Parsed,
    checked_key,
    with_unix_lines,
)
from runtime_watcher.protocol import limits
from runtime_watcher.protocol.dotenv import ESCAPES_MEANT, PATH_OR_ESCAPE

# The next entry as it is spelled, which the parser does not tell. Nothing here backtracks.
# `export` is in an atomic group because, before Python 3.11.5, `(...)?+` keeps a failed match.
_ENTRY = re.compile(
    r"""(?P<blank>\s*+)
    (?:(?>(?:export[^\S\n]++)?)(?P<key>[^=\n\#]*+)=[^\S\n]*+
       (?:(?P<quoted>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')|(?P<bare>[^\n]*+))
       (?P<rest>[^\n]*+))?""",
    re.VERBOSE | re.DOTALL,
)
# The parser's time grows with the square of a run of spaces in a bare value.
_MAX_SPACES = 120
_LONG_GAP = re.compile(rf"(?<!\s)\s{{{_MAX_SPACES}}}")
_MAX_SPELLING = 2 * limits.MAX_VALUE_BYTES + 2
_REFERENCE = re.compile(r"\$[{(]")
_SWALLOWED_ENTRY = re.compile(r"\n(?:export )?[A-Z][A-Z0-9_]*=[^=\n\"']")
_DECODED = frozenset("abfnrtv\\")
_ESCAPED = dict(zip("abfnrtv\\\"'$`", "\a\b\f\n\r\t\v\\\"'$`", strict=True))
_ESCAPE = re.compile(rf"\\([{re.escape(''.join(_ESCAPED))}])")


def read(text: str) -> Parsed:
    """The variables of `text`, or BadFile with the line at fault."""
    text = with_unix_lines(text)
    bindings = parse_stream(io.StringIO(text))
    parsed, offset, line = Parsed(), 0, 1
    # The lines of a quoted value cost little, and an export may have many.
    for _ in range(MAX_LINES + 1):
        if offset >= len(text):
            return parsed
        entry = _ENTRY.match(text, offset)
        assert entry
        place = "line {}".format(line + entry["blank"].count("\n"))
        _check_spelling(place, entry)
        binding = next(bindings, None)
        if binding is None:
            return parsed
        if binding.error or binding.key is not None:
            _add(parsed, place, entry, binding)
        offset += len(binding.original.string)
        line += binding.original.string.count("\n")
    raise BadFile("", TOO_MANY_LINES)


def _check_spelling(place: str, entry: re.Match[str]) -> None:
    if entry["key"] is None:
        return
    key, bare = checked_key(place, entry["key"].strip()), entry["bare"] or ""
    if bare.startswith(("'", '"')):
        raise BadFile(place, f"the quote opened for {key} is never closed")
    if bare.startswith("`"):
        cause = "which some tools take as quotes and others run. Use single quotes"
        raise BadFile(place, f"{key} is in backticks, {cause}")
    if len(entry["quoted"] or bare) > _MAX_SPELLING:
        raise BadFile(place, f"{key} is longer than {limits.MAX_VALUE_BYTES} bytes")
    if _LONG_GAP.search(bare):
        raise BadFile(place, f"{key} has {_MAX_SPACES} spaces in a row. Put its value in quotes")


def _add(parsed: Parsed, place: str, entry: re.Match[str], binding: Binding) -> None:
    if binding.error and entry["quoted"]:
        cause = "Close it where the value ends, and write a quote inside the value as \\\" or \\'"
        raise BadFile(place, f"text follows the quote that closes {entry['key'].strip()}. {cause}")
    if binding.key is None or binding.value is None or entry["key"] is None:
        advice = "start a comment with '#', and put a value of several lines in quotes"
        raise BadFile(place, f"this is not KEY=value. Write KEY= for an empty value, {advice}")
    key, quoted = binding.key, entry["quoted"] or ""
    if quoted.startswith('"') and entry["rest"].strip() == ESCAPES_MEANT:
        parsed.add(place, key, _ESCAPE.sub(lambda match: _ESCAPED[match[1]], quoted[1:-1]))
        return
    if quoted.startswith('"'):
        _check_escapes(place, key, quoted)
    parsed.add(place, key, binding.value)
    if doubt := _doubt(binding.value, quoted, entry["bare"] or ""):
        parsed.warn(place, f"{key} {doubt}")


def _check_escapes(place: str, key: str, quoted: str) -> None:
    escaped = set(re.findall(r"\\(.)", quoted)) - set("\"'$`")
    if PATH_OR_ESCAPE.match(quoted) or (escaped & _DECODED and escaped - _DECODED):
        raise BadFile(
            place,
            f"the backslashes in {key} may be a path's or may be escapes such as \\n. "
            "Leave out the quotes, or double each backslash that is meant as one",
        )


def _doubt(value: str, quoted: str, bare: str) -> str | None:
    if _SWALLOWED_ENTRY.search(quoted):
        return "runs over lines that look like other variables. Check its closing quote"
    if quoted.startswith("'"):
        return "has \\\\ or \\', read here as \\ or '" if value != quoted[1:-1] else None
    if set(re.findall(r"\\(.)", quoted)) & set("abftv"):
        return "has an escape such as \\t, read as a control character. For a backslash, write two"
    if _REFERENCE.search(value):
        return (
            "has ${...} or $(...), which is kept as it is. Mark it as a template to expand ${KEY}"
        )
    if "\\$" in value:
        return "has \\$, which is kept as it is, though some tools drop the backslash"
    if bare and "#" in value:
        return "has a '#', which is kept, though some tools start a comment there"
    if bare.startswith(("\u201c", "\u2018")):
        return "starts with a typographic quote, which is kept as part of the value"
    return None
