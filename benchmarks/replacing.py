"""Counts the requests that fail while programs are replaced, and what the supervisor keeps.

It counts and does not time, so the machine may be busy.
"""

import argparse
import contextlib
import sys
import tempfile
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from hyac_site.stack.ports import free_port
from tests.runtime_watcher.support.scripted import ScriptedServer
from tests.runtime_watcher.support.traffic import get
from tests.runtime_watcher.support.watching import PROGRAMS, WATCH, Watched
from tests.support.postgres import Postgres
from tests.support.stack import running_stack
from tests.support.waiting import wait_until
from tests.unmodified.changes import change_login, roll_out_a_wrong_password, wait_until_in_use
from tests.unmodified.running import NAMES, new_login, running

# The waits that spread a fleet's replacements out change nothing for one container.
AT_ONCE = ["--quiet-period=0.05", "--jitter=0"]
LEAKS = "leaks"


def change_logins(names, changes):
    print("| Program | Changes | Requests or tasks | Failed | Wrong password |")
    print("|---|---|---|---|---|")
    with contextlib.ExitStack() as cleanup:
        folder = cleanup.enter_context(tempfile.TemporaryDirectory())
        postgres = Postgres(Path(folder), free_port())
        cleanup.callback(postgres.stop)
        postgres.start()
        stack = cleanup.enter_context(running_stack())
        for name in names:
            print(f"| {name} | {changes} | {one_program(name, changes, stack, postgres)} |")


def one_program(name, changes, stack, postgres):
    login = new_login(postgres)
    app_id = stack.create_application(login)
    environment, broker = stack.watcher_environment(app_id), stack.redis.url(5)
    with running(name, environment, *AT_ONCE, broker=broker) as (_, traffic):
        wait_until_in_use(stack, app_id)
        for _ in range(changes):
            login = change_login(stack, app_id, postgres, login)
        state = roll_out_a_wrong_password(stack, app_id)["state"]
        wait_until_in_use(stack, app_id)
    assert traffic.answers[-1] == login["DB_USER"]
    for failure in set(traffic.failures):
        print(failure, file=sys.stderr)
    failed = len(traffic.failures)
    return f"{len(traffic.answers) + failed:,} | {failed} | {state.replace('_', ' ')}"


def look_for_leaks(replacements):
    print("| After replacements | Descriptors | Resident memory, MiB |")
    print("|---|---|---|")
    gateway, port = ScriptedServer(), free_port()
    gateway.change({"GREETING": "hello"})
    command = [*WATCH, "--on-change=auto", *AT_ONCE, "--min-uptime=0", "--drain-period=0", "--"]
    with Watched(*command, "node", PROGRAMS / "copying.js", port, env=gateway.environment) as watch:
        wait_until(lambda: get(port), ignore=ConnectionRefusedError)
        supervisor = psutil.Process(watch.pid)
        for turn in range(1, replacements + 1):
            gateway.change({"GREETING": f"turn-{turn}"})
            gateway.wait_for_effect("in_use")
            assert get(port) == f"turn-{turn}"
            if turn in (10, replacements) or turn % 100 == 0:
                held = f"{supervisor.num_fds()} | {supervisor.memory_info().rss / 2**20:.1f}"
                print(f"| {turn} | {held} |", flush=True)
        assert watch.output.count("beside") == replacements


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=[*NAMES, LEAKS], action="append")
    parser.add_argument("--changes", type=int, default=20)
    parser.add_argument("--replacements", type=int, default=200, help="in the look for leaks")
    arguments = parser.parse_args()
    chosen = arguments.only or [*NAMES, LEAKS]
    if names := [name for name in chosen if name != LEAKS]:
        change_logins(names, arguments.changes)
    if LEAKS in chosen:
        look_for_leaks(arguments.replacements)


if __name__ == "__main__":
    main()
