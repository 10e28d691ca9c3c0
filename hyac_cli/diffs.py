"""Changes as coloured lines."""

import json
from collections.abc import Iterable, Iterator

from hyac_cli import output
from hyac_cli.client import Document

_MARKS = {"added": ("+", "green"), "updated": ("~", "yellow"), "deleted": ("-", "red")}


def show(changes: Iterable[Document], indent: str = "", *, stderr: bool = False) -> None:
    from rich.text import Text

    lines = [Text(output.clean(indent + line), style) for c in changes for line, style in _lines(c)]
    if lines:
        output.console(stderr).print(Text("\n").join(lines), soft_wrap=True)


def _lines(change: Document) -> Iterator[tuple[str, str]]:
    action, key = change["action"], change["key"]
    before, after = _shown(change["before"]), _shown(change["after"])
    mark, style = _MARKS[action]
    remarks = _flags(change) + ([] if change["own"] else ["through a group or a reference"])
    tail = f"  [{'; '.join(remarks)}]" if remarks else ""
    if action != "updated":
        yield f"{mark} {key}={after if action == 'added' else before}{tail}", style
    elif "value" not in change["fields"]:
        yield f"{mark} {key}{tail}", style
    elif before == after == output.MASK:
        yield f"{mark} {key}={after}{tail}", style
    else:
        yield f"- {key}={before}", "red"
        yield f"+ {key}={after}{tail}", "green"


def _shown(value: str | None) -> str:
    if value is None:
        return output.MASK
    # Quoted where a difference would otherwise be invisible.
    return value if value and value == value.strip() else f'"{value}"'


def _flags(change: Document) -> list[str]:
    # Whether a new variable is secret already shows in its value.
    return [
        f"{name}: {json.dumps(flag['after'], ensure_ascii=False)}"
        for name, flag in change["flags"].items()
        if name != "secret" or change["action"] == "updated"
    ]
