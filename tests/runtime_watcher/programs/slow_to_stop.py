"""Names each signal that it gets, and ends with status 7 on a line of input."""

import os
import select
import signal
import sys


def note(number, frame):
    os.write(1, f"got {signal.Signals(number).name}\n".encode())


for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1):
    signal.signal(number, note)
print("ready", os.getpid(), flush=True)
# A signal that comes just before a blocking read would not be handled until the read returns.
while not select.select([sys.stdin], [], [], 0.02)[0]:
    pass
print("read", sys.stdin.readline().strip(), flush=True)
sys.exit(7)
