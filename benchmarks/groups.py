"""Times one rotation of a group's password until a watcher of each application has it."""

import argparse
import selectors
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from propagation_parts import listeners, systems

TARGET_SECONDS = 2
PATIENCE_SECONDS = 60


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--applications", type=int, default=200, choices=range(1, 1001), metavar="N"
    )
    parser.add_argument("--rotations", type=int, default=20, choices=range(1, 1001), metavar="N")
    options = parser.parse_args()

    with systems.services() as running:
        tokens = attached_applications(running.api, options.applications)
        # A server that has just started has none of the applications in its cache.
        running.server.stop()
        running.server.start()
        crowd = selectors.DefaultSelector()
        for app_id, token in tokens.items():
            listener = listeners.Gateway(running.server.port, app_id, token)
            crowd.register(listener.socket, selectors.EVENT_READ, listener)
        wait_for(crowd, "db://app:0@host")
        first, *later = (rotate(running.api, crowd, n) for n in range(1, options.rotations + 2))

    print(f"| One password in {options.applications} applications | Seconds | Target |")
    print("|---|---|---|")
    figures = {
        "First after a restart": first,
        "Median": statistics.median(later),
        "Worst": max(later),
    }
    for name, seconds in figures.items():
        print(f"| {name} | {seconds:.2f} | at most {TARGET_SECONDS} |")


def attached_applications(api, count):
    """Each has 50 variables, of which one is a template that uses the group's password."""
    group = api.create_application({"PASSWORD": "0"}, app_id="shared", kind="group")
    template = {"value": "db://app:${PASSWORD}@host", "template": True}
    tokens = {}
    for _ in range(count):
        app_id = api.create_application()
        api.call("PUT", f"applications/{app_id}/groups/{group}/", {})
        api.change(app_id, {**systems.variables(50), listeners.KEY: template})
        tokens[app_id] = api.create_token(app_id)["token"]
    return tokens


def rotate(api, crowd, password):
    started = time.monotonic()
    api.change("shared", {"PASSWORD": str(password)})
    wait_for(crowd, f"db://app:{password}@host")
    return time.monotonic() - started


def wait_for(crowd, value):
    behind = {key.data for key in crowd.get_map().values()}
    deadline = time.monotonic() + PATIENCE_SECONDS
    while behind:
        if time.monotonic() > deadline:
            sys.exit(f"{len(behind)} watchers never had the password.")
        for key, _ in crowd.select(1):
            key.data.take(key.fileobj.recv(65536))
            if key.data.value == value:
                behind.discard(key.data)


if __name__ == "__main__":
    main()
