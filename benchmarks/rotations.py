"""Rotates the PostgreSQL login of an unmodified Django site, under steady requests.

Afterwards, outside the figures, a run must wait for a further site in hot mode until its restart.
"""

import argparse
import contextlib
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from tests.support.environment import forget_own_settings
from tests.support.postgres import Postgres
from tests.support.rotated_sites import RotatedSites
from tests.support.services import private_service
from tests.support.stack import running_stack


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--containers", type=int, default=3, choices=range(1, 11), metavar="N")
    parser.add_argument("--rotations", type=int, default=20, choices=range(1, 201), metavar="N")
    options = parser.parse_args()
    forget_own_settings()

    with contextlib.ExitStack() as cleanup:
        stack = cleanup.enter_context(running_stack())
        postgres = cleanup.enter_context(private_service(Postgres))
        sites = RotatedSites(stack, postgres, options.containers, cleanup)
        seconds = []
        for number in range(1, options.rotations + 1):
            started = time.monotonic()
            sites.rotate()
            seconds.append(time.monotonic() - started)
            print(f"Rotation {number}: {seconds[-1]:.1f} s", file=sys.stderr, flush=True)
        answered = sum(len(traffic.answers) for traffic in sites.traffics)
        failed = sum(len(traffic.failures) for traffic in sites.traffics)
        sites.rotate_past(sites.hot_site)
        print("A run waited for a site in hot mode, and ended after its restart.", file=sys.stderr)

    print("| Rotations | Containers | Requests | Failed | Median | Worst |\n" + "|---" * 6 + "|")
    times = f"{statistics.median(seconds):.1f} s | {max(seconds):.1f} s"
    print(f"| {len(seconds)} | {options.containers} | {answered + failed:,} | {failed} | {times} |")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
