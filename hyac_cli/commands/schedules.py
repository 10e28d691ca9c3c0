"""`schedules`. They are made by `set` and `unset`, with --at and --for."""

from typer import Typer

from hyac_cli import options, output
from hyac_cli.client import Client, Document, app_route

app = Typer(help="List and stop what --at and --for have scheduled.", no_args_is_help=True)


@app.command("list")
def list_schedules(
    app_id: options.AppId, limit: options.Limit = 20, as_json: options.Json = False
) -> None:
    """List the schedules, newest first, in your time zone."""
    found = Client().rows(app_route(app_id, "schedules"), limit)
    if as_json:
        output.emit(found)
        return
    output.table(
        ["SCHEDULE", "STATE", "AT", "UNTIL", "KEYS", "NOTE"],
        map(_row, found),
        empty="Nothing is scheduled.",
    )


@app.command()
def cancel(
    schedule: str, app_id: options.AppId, reason: options.Reason = "", as_json: options.Json = False
) -> None:
    """Drop a change that has not started."""
    answer = Client().post(app_route(app_id, "schedules", schedule, "cancel"), {"reason": reason})
    output.result(answer, answer["note"], as_json)


@app.command()
def keep(
    schedule: str, app_id: options.AppId, reason: options.Reason = "", as_json: options.Json = False
) -> None:
    """Keep for good the values that are set for a while."""
    answer = Client().post(app_route(app_id, "schedules", schedule, "keep"), {"reason": reason})
    output.result(answer, answer["note"], as_json)


@app.command()
def end(
    schedule: str, app_id: options.AppId, reason: options.Reason = "", as_json: options.Json = False
) -> None:
    """Put the old values back before the time is up."""
    answer = Client().post(app_route(app_id, "schedules", schedule, "end"), {"reason": reason})
    output.result(answer, f"Ended. {answer['note'] or 'The old values are back.'}", as_json)


def _row(schedule: Document) -> list[output.Cell]:
    times = output.when(schedule["at"]), output.when(schedule["until"])
    return [
        schedule["id"],
        schedule["state"],
        *times,
        output.names(schedule["keys"]),
        schedule["note"],
    ]
