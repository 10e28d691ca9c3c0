"""Copies GREETING, and takes a while to finish its work when told to stop.

It listens on nothing, unless it has a METRICS_PORT.
"""

import os
import signal
import socket
import sys
import time

GREETING = os.environ["GREETING"]


def finish(*_):
    time.sleep(3 if GREETING == "busy" else 0.3)
    print("finished", GREETING, flush=True)
    sys.exit()


signal.signal(signal.SIGTERM, finish)
port = os.environ.get("METRICS_PORT")
metrics = port and socket.create_server(("127.0.0.1", int(port)))
print("started", GREETING, flush=True)
if GREETING == "crash":
    sys.exit(3)
if GREETING == "hang":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    import copying  # noqa: F401
while metrics:
    metrics.accept()[0].close()
time.sleep(600)
