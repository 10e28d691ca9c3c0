"""`members`."""

from typing import Annotated

from typer import Argument, Typer

from hyac_cli import options, output
from hyac_cli.client import Client, app_route

app = Typer(help="Give, list and take roles.", no_args_is_help=True)


@app.command("list")
def list_members(app_id: options.AppId, as_json: options.Json = False) -> None:
    """List who has a role."""
    members = Client().rows(app_route(app_id, "members"))
    if as_json:
        output.emit(members)
        return
    output.table(
        ["PERSON", "ROLE", "SINCE"],
        ([m["username"], m["role"], output.when(m["created_at"])] for m in members),
        empty=f"Only superusers have a role in {app_id}.",
    )


@app.command()
def grant(
    username: str,
    role: Annotated[str, Argument(help="viewer, editor or owner.")],
    app_id: options.AppId,
    reason: options.Reason = "",
    as_json: options.Json = False,
) -> None:
    """Give a person a role, or change it."""
    body = {"username": username, "role": role, "reason": reason}
    member = Client().post(app_route(app_id, "members"), body, repeatable=True)
    if as_json:
        output.emit(member)
    else:
        output.say(f"{username} is now {role} of {app_id}.")


@app.command()
def remove(
    username: str, app_id: options.AppId, reason: options.Reason = "", as_json: options.Json = False
) -> None:
    """Take a person's role away."""
    Client().delete(app_route(app_id, "members", username), reason=reason)
    if as_json:
        output.emit({"username": username, "role": None})
    else:
        output.say(f"{username} has no role in {app_id} now.")
