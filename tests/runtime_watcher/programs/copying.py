"""Copies GREETING at import, and answers with it over WSGI and ASGI. Some values break it."""

import asyncio
import os
import sys
import time

GREETING = os.environ["GREETING"]
print("loading", GREETING, os.getpid(), flush=True)
if GREETING == "crash":
    sys.exit(3)
time.sleep({"hang": 600, "slow": 1.5, "slow again": 3}.get(GREETING, 0))


def answer(path):
    status = 500 if (GREETING, path) == ("sick", "/health") else 200
    return status, (os.environ.get("MOOD", "") if path == "/mood" else GREETING).encode()


def pause(query):
    if query:
        print("pausing", flush=True)
    return float(query or 0)


def wsgi(environ, start_response):
    time.sleep(pause(environ["QUERY_STRING"]))
    status, body = answer(environ["PATH_INFO"])
    start_response(f"{status} -", [])
    return [body]


async def asgi(scope, receive, send):
    await asyncio.sleep(pause(scope["query_string"]))
    status, body = answer(scope["path"])
    await send({"type": "http.response.start", "status": status})
    await send({"type": "http.response.body", "body": body})
