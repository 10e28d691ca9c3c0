"""The command line of `hyac-watch` and `manage.py watch_env`."""

from __future__ import annotations

import argparse
import math
import re
import signal

from runtime_watcher.protocol import durations, limits
from runtime_watcher.protocol.reports import IN_USE, STALE
from runtime_watcher.settings import DIRECT, GATEWAY, Settings
from runtime_watcher.sinks.file_arguments import add_file_arguments
from runtime_watcher.status import LIVE, STATES
from runtime_watcher.supervisor.options import (
    AUTO,
    HOT,
    REPLACING_GRACE_PERIOD,
    RESTART,
    SIGNAL,
    Options,
)

_DESCRIPTION = "Run COMMAND with an application's variables, and keep them current."
_EPILOG = (
    "With HYAC_URL, and HYAC_TOKEN or HYAC_IDENTITY_TOKEN_FILE, it follows the gateway. "
    "With HYAC_MONGO_URL and HYAC_APP_KEY it follows MongoDB directly."
)
_DURATIONS = {
    "startup_timeout": "give up if there is no first snapshot by then",
    "quiet_period": "replace, restart or signal once no change has come for this long",
    "max_wait": "but wait for quiet no longer than this",
    "jitter": "then wait a random time up to this, so that a fleet does not act at once",
    "grace_period": "between asking the command to end and killing it",
    "min_uptime": "a restarted command counts as current once it has run this long",
    "ready_timeout": "a new generation that is not ready by then has failed",
    "drain_period": "for an old generation's connections to end, before it is asked to",
    "health_interval": "between health checks",
    "health_timeout": "a health check that takes longer has failed",
}


def build_parser(prog: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog, "%(prog)s [options] [-- COMMAND ...]", _DESCRIPTION, _EPILOG, allow_abbrev=False
    )
    add = parser.add_argument
    add("--app-id", metavar="ID", help="default: HYAC_APP_ID, then APP_ID")
    add("--source", choices=(GATEWAY, DIRECT), help="default: by the credentials that are set")
    add(
        "--on-change",
        type=_reaction,
        default=(HOT, 0),
        metavar="MODE",
        help="hot (the default: in place, for Python), auto (in place, or else by replacing the "
        "command), restart, or signal:NAME such as signal:HUP",
    )
    add(
        "--assume",
        type=_assumption,
        action="append",
        metavar="KEY=EFFECT",
        help="overrule the judgement of a change to KEY: in_use or stale",
    )
    add(
        "--overlap",
        action=argparse.BooleanOptionalAction,
        help="start a new generation beside the old one; default: under auto, if it listens",
    )
    add(
        "--listen",
        type=_address,
        action="append",
        metavar="HOST:PORT",
        help="listen there, and pass the socket to the command as systemd does",
    )
    add_file_arguments(parser, _duration)
    add("--cache", metavar="PATH", help="keep an encrypted snapshot to start from in an outage")
    add("--ca-file", metavar="PATH", help="trust these certificates; default: HYAC_CA_FILE")
    add("--label", type=_label, action="append", metavar="K=V", help="describe this instance")
    add(
        "--allow-key",
        type=_key,
        action="append",
        dest="allow_keys",
        metavar="KEY",
        help="apply a key that can load code, such as PATH",
    )
    add(
        "--no-read-tracking",
        action="store_false",
        dest="track_reads",
        help="do not note which keys the program reads",
    )
    add(
        "--preflight-command",
        metavar="SHELL",
        help="under auto, try new variables with it before the command gets them",
    )
    add("--health-command", metavar="SHELL", help="its failure fails a replacement or a canary")
    add(
        "--health-failures",
        type=_count,
        metavar="N",
        help=f"failures in a row that make it unhealthy; default: {Options.health_failures}",
    )
    for name, meaning in _DURATIONS.items():
        default = f"{getattr(Options, name, Settings.startup_timeout):g}"
        if name == "grace_period":
            default += f", or {REPLACING_GRACE_PERIOD:g} under auto or with overlap"
        flag = "--" + name.replace("_", "-")
        add(flag, type=_duration, metavar="SECONDS", help=f"{meaning}; default: {default}")
    add("--status-file", metavar="PATH", help="keep the status there; default: HYAC_STATUS_FILE")
    add(
        "--status",
        type=_states,
        nargs="?",
        const=[LIVE],
        metavar="STATES",
        help="print a running watcher's status, and exit 0 if it is in one of STATES (live)",
    )
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _reaction(text: str) -> tuple[str, int]:
    if text in (HOT, AUTO, RESTART):
        return text, 0
    mode, _, name = text.partition(":")
    number = signal.Signals.__members__.get("SIG" + name.upper().removeprefix("SIG"))
    if mode != SIGNAL or number in (None, signal.SIGKILL, signal.SIGSTOP):
        raise argparse.ArgumentTypeError(f"{text!r} is not hot, auto, restart or like signal:HUP")
    return SIGNAL, int(number or 0)


def _label(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not like region=eu")
    return name, value


def _assumption(text: str) -> tuple[str, str]:
    key, _, effect = text.partition("=")
    effect = effect.replace("-", "_")
    if effect not in (IN_USE, STALE):
        # Not quoted, since it may be a value that was typed here by mistake.
        raise argparse.ArgumentTypeError(f"write it like DB_URL={STALE} or LOG_LEVEL={IN_USE}")
    return _key(key), effect


def _address(text: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:\[(.+)\]|([^:]*)):([0-9]{1,5})", text)
    if not found or int(found[3]) > 65535:
        raise argparse.ArgumentTypeError(f"{text!r} is not like 0.0.0.0:8000 or [::]:8000")
    return found[1] or found[2], int(found[3])


def _key(text: str) -> str:
    if problem := limits.key_problem(text):
        raise argparse.ArgumentTypeError(problem)
    return text


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def _duration(text: str) -> float:
    try:
        seconds: float | None = float(text)
    except ValueError:
        seconds = durations.parse(text)
    if seconds is None or not 0 <= seconds < math.inf:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a duration like 0.5, {durations.EXAMPLES}"
        )
    return seconds


def _states(text: str) -> list[str]:
    states = text.split(",")
    if not set(states) <= set(STATES):
        raise argparse.ArgumentTypeError(f"the states are {', '.join(STATES)}")
    return states
