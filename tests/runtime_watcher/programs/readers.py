"""Reads each variable in the way that its name says. Tests call these through the probe."""

import functools
import os
import socket
import subprocess
import time

AT_IMPORT = os.environ["AT_IMPORT"]
ON_DEBUG_PAGE = os.environ["ON_DEBUG_PAGE"]
ABSENT = os.getenv("ABSENT", "default")
pool, history, sockets, racers = [], [], [], []


def setting(key):
    return os.environ[key]


@functools.cache
def first_use():
    return int(os.environ["CACHED"]), int(setting("SHARES_A_HELPER"))


def start_up():
    first_use()
    pool.extend(int(os.environ["FILLS_A_POOL"]) for _ in range(10))
    os.environ.setdefault("SET_DEFAULT", "0")
    os.environb[b"AS_BYTES"]
    os.path.expandvars("$EXPANDED")
    return "IS_SET" in os.environ, "IS_NOT_SET" in os.environ


def request():
    history.append(os.environ["HOARDED"])
    os.environ["ON_DEBUG_PAGE"]
    os.environb.get(b"EACH_TIME")
    return os.getenv("EACH_TIME"), setting("SHARES_A_HELPER"), setting("EACH_TIME_BY_HELPER")


def open_link(family, address):
    int(os.environ["TARGET"])
    sockets.append(socket.socket(family))
    sockets[-1].connect(address)


@functools.cache
def retried():
    if (text := os.environ["RETRIED"]) == "100":
        raise ValueError
    return text


def raced():
    """As one of several callers who find a cache empty, and are slow to fill it."""
    racers.append(os.environ["RACED"])


def keep_reading():
    global latest
    latest = os.environ["IN_A_LOOP"]


def twice(function, *arguments):
    for pause in (0.6, 0):
        function(*arguments)
        time.sleep(pause)


def run_children():
    subprocess.run(["true"], env=os.environ, check=True)
    subprocess.run(["true"], env={**os.environ, "EXTRA": "1"}, check=True)
    for _ in range(40):
        env = os.environ.copy()
        subprocess.run(["true"], env=env, check=True)
