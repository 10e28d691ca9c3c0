"""What a write adds to MongoDB, and what a crowd of writers does to another application."""

import itertools
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from propagation_parts import systems

WRITES = 40
WRITERS = 100
KEPT = ["hyac_revisions", "hyac_audit"]


def main():
    with systems.services() as running:
        print("| Bytes for each write of one key | History | Audit | Oplog |\n|---|---|---|---|")
        for count in 50, 1000:
            row = " | ".join(f"{size:,.0f}" for size in growth(running, count))
            print(f"| Among {count:,} variables | {row} |")

        other = systems.Gateway(running)
        alone = median_write(other)
        beside = beside_a_crowd(running, other)
        print(f"\nA write takes {alone:.0f} ms alone, and {beside:.0f} ms while {WRITERS} clients")
        print("write to another application.")


def growth(running, count):
    writer = systems.Gateway(running, count)
    before = sizes(running.client)
    median_write(writer)
    return [
        (end - start) / WRITES for start, end in zip(before, sizes(running.client), strict=True)
    ]


def sizes(client):
    """As BSON, before MongoDB compresses it, and without indexes."""
    collections = [*(client[systems.DATABASE][name] for name in KEPT), client.local["oplog.rs"]]
    total = [{"$group": {"_id": None, "size": {"$sum": {"$bsonSize": "$$ROOT"}}}}]
    return [each.aggregate(total).next()["size"] for each in collections]


def median_write(writer):
    times = []
    for _ in range(WRITES):
        started = time.perf_counter()
        writer.write(f"{started:032}")
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times)


def beside_a_crowd(running, other):
    app_id = running.api.create_application(systems.variables(50))
    numbers, busy, enough = itertools.count(), threading.Event(), threading.Event()

    def keep_writing():
        while not enough.is_set():
            number = next(numbers)
            running.api.change(app_id, {"COUNT": str(number)})
            if number > WRITERS:
                busy.set()

    with ThreadPoolExecutor(WRITERS) as pool:
        crowd = [pool.submit(keep_writing) for _ in range(WRITERS)]
        try:
            assert busy.wait(60), "the crowd never got going"
            median = median_write(other)
        finally:
            enough.set()
    for writer in crowd:
        writer.result()
    return median


if __name__ == "__main__":
    main()
