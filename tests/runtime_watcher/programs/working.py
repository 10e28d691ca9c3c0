"""Listens on nothing, copies GREETING, and takes a while to finish its work when told to stop."""

import os
import signal
import sys
import time

GREETING = os.environ["GREETING"]


def finish(*_):
    time.sleep(0.3)
    print("finished", GREETING, flush=True)
    sys.exit()


signal.signal(signal.SIGTERM, finish)
print("started", GREETING, flush=True)
if GREETING == "crash":
    sys.exit(3)
time.sleep(600)
