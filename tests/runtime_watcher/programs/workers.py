"""Two multiprocessing workers that wait for a change, store a variable each, and end."""

import asyncio
import multiprocessing
import os
import sys
import time

import runtime_watcher


def work(index):
    if "--library" in sys.argv and multiprocessing.get_start_method() != "fork":
        runtime_watcher.start()
    os.write(1, b"waiting\n")
    while os.environ["GREETING"] != "changed":
        time.sleep(0.01)
    asyncio.run(runtime_watcher.set_dynamic_env(f"WORKER_{index}", index))
    assert os.environ[f"WORKER_{index}"] == str(index)


if __name__ == "__main__":
    if "--library" in sys.argv:
        runtime_watcher.start()
    multiprocessing.set_start_method(sys.argv[1])
    workers = [multiprocessing.Process(target=work, args=[index]) for index in range(2)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    sys.exit(any(worker.exitcode for worker in workers))
