"""Times whole runs of `hyac`, in turn with a Python that does nothing."""

import argparse
import itertools
import statistics
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from propagation_parts import systems

from tests.support.processes import Process, child_environment
from tests.support.waiting import wait_until

# So that the watcher's pause between two reports is over.
REST_SECONDS = 0.15


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=30, choices=range(1, 1001), metavar="N")
    parser.add_argument(
        "--bin",
        type=Path,
        default=Path(sys.executable).parent,
        help="of another virtual environment with hyac, whose Python is then the measure",
    )
    options, values = parser.parse_args(), itertools.count(1)
    hyac, python = options.bin / "hyac", [options.bin / "python", "-c", "pass"]
    commands = {
        "python": lambda: python,
        "set": lambda: [hyac, "set", f"{systems.KEY}={next(values)}", "--wait"],
        "run": lambda: [hyac, "run", "--", *python],
    }
    times = {name: [] for name in commands}

    with systems.services() as running:
        app_id = running.api.create_application(systems.variables(50))
        credentials = running.api.watcher_environment(app_id, "write")
        environment = child_environment(
            {**credentials, "PYTHONDONTWRITEBYTECODE": None, "PYTHONPATH": None}
        )
        idle = [sys.executable, "-c", "input()"]
        with Process.python("-m", "runtime_watcher", "--", *idle, env=credentials):
            wait_until(lambda: running.api.instances(app_id))
            for _ in range(options.rounds + 1):
                for name, command in commands.items():
                    times[name].append(timed(command(), environment))

    idle, change, run = (1000 * statistics.median(each[1:]) for each in times.values())
    print("| Whole process | Median, ms | Against the first | Target |\n|---|---|---|---|")
    print(f"| `python -c pass` | {idle:.0f} | | |")
    print(f"| `hyac set --wait` | {change:.0f} | {change / idle:.1f} \u00d7 | at most 8 \u00d7 |")
    print(f"| `hyac run -- python -c pass` | {run:.0f} | +{run - idle:.0f} ms | under +300 ms |")


def timed(command, environment):
    time.sleep(REST_SECONDS)
    started = time.monotonic()
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return time.monotonic() - started


if __name__ == "__main__":
    main()
