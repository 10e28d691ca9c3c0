"""The program under each watcher. It prints every state of its os.environ that it sees."""

import json
import os
import sys
import time

prefix, mode = sys.argv[1:]
if mode == "library":
    import runtime_watcher

    runtime_watcher.start()

last = None
while True:
    state = {key: value for key, value in os.environ.items() if key.startswith(prefix)}
    if state != last:
        print(json.dumps([time.monotonic(), state]), flush=True)
        last = state
    time.sleep(0.01)
