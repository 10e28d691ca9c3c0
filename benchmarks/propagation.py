"""Times a write until the last watcher has it, beside the plain design and etcd.

It starts its own MongoDB, Redis, server and etcd. Run it on a quiet Linux host.
"""

import argparse
import resource
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from propagation_parts import measuring, storm, systems

# Each direct watcher costs MongoDB a connection and a thread.
MOST_CHANGE_STREAMS = 200


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writes", type=int, default=300, help="for each figure")
    parser.add_argument("--many", type=int, default=200, help="watchers on every system")
    parser.add_argument("--most", type=int, default=1000, help="on the gateway and on etcd")
    parser.add_argument("--storm", type=int, default=2000, help="connections at once")
    parser.add_argument("--revisions", type=int, default=10_000)
    options = parser.parse_args()
    if min(vars(options).values()) < 1 or options.many > MOST_CHANGE_STREAMS:
        parser.error(f"each number is at least 1, and --many at most {MOST_CHANGE_STREAMS}")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 64000), most_files))

    print("Times are in ms. The last three columns are processor time for each write.\n")
    print("| Watchers | System | Median | p99 | Server | MongoDB or etcd | Watchers |")
    print("|---|---|---|---|---|---|---|")
    with systems.services() as running:
        targets = [*against_the_others(running, options), *as_it_grows(running, options)]
        targets.append(all_at_once(running, options.storm))

    print("\n| Figure | Measured | Target | Met |\n|---|---|---|---|")
    for figure, measured, target, met in targets:
        print(f"| {figure} | {measured} | at most {target} | {'yes' if met else 'no'} |")


def against_the_others(running, options):
    gateway, whole = systems.Gateway(running), systems.WholeSnapshots(running)
    direct, real = systems.Direct(running), systems.Real(running)
    plain, etcd, floor = systems.Plain(running), systems.Etcd(running), systems.Transaction(running)
    kibibytes = measuring.memory_of_a_listener(gateway, options.most)

    compared = [gateway, real, systems.Elsewhere(running), direct, floor, plain, etcd]
    one = {system: timing.median for system, timing in timed(compared, 1, options.writes).items()}
    yield ratio("1 watcher, median, to the plain design", one[gateway], one[plain], 2.3)
    yield ratio("The same with a real `watch_env`", one[real], one[plain], 3)

    many = timed([gateway, whole, direct, plain, etcd], options.many, options.writes)
    for other, name, figure, limit in (
        (plain, "the plain design", "median", 0.25),
        (plain, "the plain design", "p99", 0.25),
        (etcd, "etcd", "median", 1.5),
        (etcd, "etcd", "p99", 2),
    ):
        ours, theirs = getattr(many[gateway], figure), getattr(many[other], figure)
        yield ratio(f"{options.many} watchers, {figure}, to {name}", ours, theirs, limit)

    most = timed([gateway, whole, etcd], options.most, options.writes)
    figure = f"{options.most:,} watchers, none missed, median, to etcd"
    yield ratio(figure, most[gateway].median, most[etcd].median, 0.9)
    yield "Server memory for each idle listener", f"{kibibytes:.1f} KiB", "50 KiB", kibibytes <= 50


def all_at_once(running, count):
    met = storm.connect(running, count)
    each = f"{met.server_milliseconds_each:.1f} ms of the server for each"
    measured = f"{met.timeouts} (all in {met.seconds:.1f} s, {each})"
    return f"{count:,} connections at once: time-outs", measured, "0", not met.timeouts


def as_it_grows(running, options):
    small, large = systems.Gateway(running, 100), systems.Gateway(running, 1000)
    small.name, large.name = f"{small.name}, 100 variables", f"{large.name}, 1,000 variables"
    by_size = timed([small, large], 1, options.writes)
    figure = "One key among 1,000 variables, to one among 100"
    yield ratio(figure, by_size[large].median, by_size[small].median, 2)

    early, late = measuring.write_times(running, options.revisions)
    yield ratio(f"The write after {options.revisions:,} revisions, to after 10", late, early, 1.2)


def timed(compared, watchers, writes):
    timings = measuring.propagation(compared, watchers, writes)
    for system, timing in timings.items():
        spent = [timing.processor[kind] for kind in ("server", "store", "watchers")]
        figures = [timing.median, timing.p99, *(ms / len(timing.milliseconds) for ms in spent)]
        cells = [f"{watchers:,}", system.name, *(f"{ms:.2f}" if ms else "" for ms in figures)]
        print(f"| {' | '.join(cells)} |", flush=True)
    return timings


def ratio(figure, ours, theirs, limit):
    measured = f"{ours / theirs:.2f} x ({ours:.1f} to {theirs:.1f} ms)"
    return figure, measured, f"{limit} x", ours <= limit * theirs


if __name__ == "__main__":
    main()
