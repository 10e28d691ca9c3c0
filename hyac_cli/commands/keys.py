"""`key`: an application's HYAC_APP_KEY, and its rotation."""

from typer import Typer

from hyac_cli import options, output
from hyac_cli.client import Client, Document, app_route

app = Typer(help="Show and rotate the key that direct watchers use.", no_args_is_help=True)


@app.command()
def status(app_id: options.AppId, as_json: options.Json = False) -> None:
    """List the ids of the application's keys."""
    _show(Client().get(app_route(app_id, "key")), as_json)


@app.command()
def reveal(
    app_id: options.AppId, reason: options.Reason = "", as_json: options.Json = False
) -> None:
    """Print HYAC_APP_KEY; during a rotation, the next one. This is audited."""
    answer = Client().post(app_route(app_id, "key", "reveal"), {"reason": reason})
    if as_json:
        output.emit(answer)
    else:
        output.verbatim(f"{answer['app_key']}\n")


@app.command()
def rotate(
    app_id: options.AppId, reason: options.Reason = "", as_json: options.Json = False
) -> None:
    """Make the next key. Both keys work until `finish`."""
    _show(Client().post(app_route(app_id, "key", "rotate"), {"reason": reason}), as_json)


@app.command()
def finish(
    app_id: options.AppId,
    reason: options.Reason = "",
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Retire the old key."""
    client = Client()
    output.confirm("Direct watchers with the old key will get no more changes. Finish?", yes)
    _show(client.post(app_route(app_id, "key", "finish"), {"reason": reason}), as_json)


@app.command()
def cancel(
    app_id: options.AppId,
    reason: options.Reason = "",
    yes: options.Yes = False,
    as_json: options.Json = False,
) -> None:
    """Discard the next key."""
    client = Client()
    output.confirm("Direct watchers with the next key will get no more changes. Cancel it?", yes)
    _show(client.post(app_route(app_id, "key", "cancel"), {"reason": reason}), as_json)


def _show(keys: Document, as_json: bool) -> None:
    if as_json:
        output.emit(keys)
        return
    rows = [(keys["next_key_id"], "next"), (keys["key_id"], "current")]
    rows += [(key_id, "retired") for key_id in keys["retired_key_ids"]]
    output.table(["Key", "State"], (row for row in rows if row[0]))
    if keys["next_key_id"]:
        output.note("Give `hyac key reveal` to every direct watcher, then run `hyac key finish`.")
