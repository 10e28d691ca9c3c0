"""The `hyac` command."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from itertools import takewhile
from typing import TYPE_CHECKING, NoReturn

from hyac_cli import folder, output
from hyac_cli.exits import Code, Failure

if TYPE_CHECKING:
    import typer

# The modules of `hyac_cli.commands` with their commands, and those that are one command each.
TOPICS = {
    "account": ["login", "logout", "whoami", "setup"],
    "running": ["run"],
    "changing": ["set", "unset"],
    "reading": ["get", "list"],
    "transfer": ["import", "export"],
    "history": ["history", "rollback", "revert"],
    "stages": ["diff", "promote"],
    "status": ["status", "where"],
    "audit": ["audit", "offboard"],
}
GROUPS = {
    "applications": "applications",
    "tokens": "tokens",
    "members": "members",
    "keys": "key",
    "groups": "groups",
    "proposals": "proposals",
    "rollouts": "rollouts",
    "rotations": "rotations",
    "schedules": "schedules",
    "webhooks": "webhooks",
    "workloads": "workloads",
}


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # Else a quarter of the run goes to looking for garbage among the imported modules.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    as_json = "--json" in takewhile("--".__ne__, arguments)
    command = arguments[0] if arguments else ""
    try:
        with _the_folders_application(command):
            build(command)(arguments, prog_name="hyac")
    except Failure as failure:
        _fail(failure, as_json)
    except UnicodeError:
        _fail(Failure(Code.USAGE, "The input is not UTF-8 text."), as_json)
    except Exception as error:  # noqa: BLE001
        # Only its type: its text may hold a value or the token.
        cause = f"hyac failed with {type(error).__name__}. Is the server of the same version?"
        _fail(Failure(Code.UNAVAILABLE, cause), as_json)


def build(command: str = "") -> typer.Typer:
    """With only the module that has `command`, if one has, since loading all takes long."""
    import typer

    from hyac_cli.surplus import DiscreetCommand

    app = typer.Typer(
        help="Change the environment variables of running applications.\n\n"
        "Begin with `hyac login URL`. "
        "Reads HYAC_URL, HYAC_TOKEN or HYAC_IDENTITY_TOKEN_FILE, HYAC_APP_ID and, for a private "
        "authority, HYAC_CA_FILE.",
        no_args_is_help=True,
        # Typer's tracebacks can show local variables, and its panels read arguments as markup.
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    modules = {**TOPICS, **{module: [name] for module, name in GROUPS.items()}}
    for module in [each for each in modules if command in modules[each]] or modules:
        commands = import_module(f"hyac_cli.commands.{module}").app
        for each in commands.registered_commands:
            each.cls = DiscreetCommand
        app.add_typer(commands, name=GROUPS.get(module))
    return app


def __getattr__(name: str) -> typer.Typer:
    if name == "app":
        return build()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@contextmanager
def _the_folders_application(command: str) -> Iterator[None]:
    """It stands in for HYAC_APP_ID, so it is the default exactly where that is."""
    # `setup` is there to choose one, and a damaged file must not keep anyone from the help.
    needless = command in ("", "-h", "--help", "login", "logout", "setup")
    app_id = "" if needless or os.environ.get("HYAC_APP_ID") else folder.find().app_id
    if app_id:
        os.environ["HYAC_APP_ID"] = app_id
    try:
        yield
    finally:
        if app_id:
            del os.environ["HYAC_APP_ID"]


def _fail(failure: Failure, as_json: bool) -> NoReturn:
    output.say(f"Error: {failure.message}", "red", stderr=True)
    for error in failure.problem.get("errors", ()):
        if error["detail"].rstrip(".") not in failure.message:
            output.say(f"  {error['field']}: {error['detail']}", stderr=True)
    if as_json:
        output.emit(failure.problem)
    sys.exit(failure.code)
