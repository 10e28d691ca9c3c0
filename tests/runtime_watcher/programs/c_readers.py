"""Threads inside C code that reads the environment, while the agent changes it under them."""

import ctypes
import os
import socket
import threading

from runtime_watcher.agent import environ

libc = ctypes.CDLL(None)
libc.getenv.restype = ctypes.c_char_p
done = threading.Event()
wrong = []


def look_up():
    if libc.getenv(b"CONSTANT") != b"here" or libc.getenv(b"ABSENT") is not None:
        wrong.append("getenv")


def repeat(function):
    while not done.is_set():
        function()


environ.install(tracking=True)
environ.apply({b"CONSTANT": b"here"})
readers = [look_up, look_up, libc.tzset, lambda: socket.getaddrinfo("localhost", 80)]
threads = [threading.Thread(target=repeat, args=[reader]) for reader in readers]
for thread in threads:
    thread.start()
for turn in range(1500):
    names = [b"KEY_%d_%d" % (turn, index) for index in range(turn % 40 + 1)]
    environ.apply(dict.fromkeys(names, b"value"))
    environ.apply({b"CONSTANT": b"here", **dict.fromkeys(names)})
done.set()
for thread in threads:
    thread.join()
print("wrong:", wrong, "left:", [key for key in os.environ if key.startswith("KEY_")])
