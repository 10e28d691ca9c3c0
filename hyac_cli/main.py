"""The `hyac` command."""

import sys
from collections.abc import Sequence
from typing import NoReturn

import typer

from hyac_cli import output
from hyac_cli.commands import (
    applications,
    audit,
    changing,
    groups,
    history,
    keys,
    members,
    proposals,
    reading,
    rollouts,
    schedules,
    stages,
    status,
    tokens,
    transfer,
    webhooks,
)
from hyac_cli.exits import Code, Failure

app = typer.Typer(
    help="Change the environment variables of running applications.\n\n"
    "Reads HYAC_URL, HYAC_TOKEN, HYAC_APP_ID and, for a private authority, HYAC_CA_FILE.",
    no_args_is_help=True,
    # Typer's tracebacks can show local variables, and its panels read arguments as markup.
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.add_typer(changing.app)
app.add_typer(reading.app)
app.add_typer(transfer.app)
app.add_typer(history.app)
app.add_typer(stages.app)
app.add_typer(status.app)
app.add_typer(audit.app)
app.add_typer(applications.app, name="applications")
app.add_typer(tokens.app, name="tokens")
app.add_typer(members.app, name="members")
app.add_typer(keys.app, name="key")
app.add_typer(groups.app, name="groups")
app.add_typer(proposals.app, name="proposals")
app.add_typer(rollouts.app, name="rollouts")
app.add_typer(schedules.app, name="schedules")
app.add_typer(webhooks.app, name="webhooks")


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        app(arguments, prog_name="hyac")
    except Failure as failure:
        _fail(failure, "--json" in arguments)
    except UnicodeError:
        _fail(Failure(Code.USAGE, "The input is not UTF-8 text."), "--json" in arguments)
    except Exception as error:  # noqa: BLE001
        # Only its type: its text may hold a value or the token.
        cause = f"hyac failed with {type(error).__name__}. Is the server of the same version?"
        _fail(Failure(Code.UNAVAILABLE, cause), "--json" in arguments)


def _fail(failure: Failure, as_json: bool) -> NoReturn:
    output.say(f"Error: {failure.message}", "red", stderr=True)
    for error in failure.problem.get("errors", ()):
        if error["detail"].rstrip(".") not in failure.message:
            output.say(f"  {error['field']}: {error['detail']}", stderr=True)
    if as_json:
        output.emit(failure.problem)
    sys.exit(failure.code)
