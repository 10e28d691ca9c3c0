"""`diff --file`."""

from pathlib import Path

from hyac_cli import files, output
from hyac_cli.client import Client, app_route
from runtime_watcher.protocol.limits import MAX_REQUEST_BYTES

_KINDS = {
    "different": ("~", "has another value in the file", "yellow"),
    "only_in_file": ("+", "is only in the file", "green"),
    "only_on_server": ("-", "is not in the file", "red"),
}


def show(client: Client, app_id: str, file: Path, as_json: bool, **fields: object) -> bool:
    """Whether there is any."""
    content = files.read(file, MAX_REQUEST_BYTES)
    drift = client.upload(app_route(app_id, "drift"), file.name, content, **fields)
    lines = [
        (f"{mark} {key} {words}", style)
        for kind, (mark, words, style) in _KINDS.items()
        for key in drift[kind]
    ]
    if as_json:
        output.emit(drift)
    else:
        output.lines(lines)
        for warning in drift["warnings"]:
            output.warn(warning)
        found = output.count(len(lines), "difference")
        output.note(f"{found} from revision {drift['revision']} of {app_id}.")
    return bool(lines)
