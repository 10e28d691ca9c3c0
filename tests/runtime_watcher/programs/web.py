"""Answers with its pid and GREETING, over WSGI and ASGI."""

import os

if os.environ.get("PATCH_WITH_GEVENT"):
    from gevent import monkey

    monkey.patch_all()
if os.environ.get("USE_THE_LIBRARY"):
    import runtime_watcher

    runtime_watcher.start()


def answer():
    return f"{os.getpid()} {os.environ['GREETING']}".encode()


def wsgi(environ, start_response):
    if environ["QUERY_STRING"]:
        import runtime_watcher

        runtime_watcher.start().set(f"FROM_{os.getpid()}", environ["QUERY_STRING"])
        assert os.environ[f"FROM_{os.getpid()}"] == environ["QUERY_STRING"]
    start_response("200 OK", [])
    return [answer()]


async def asgi(scope, receive, send):
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": answer()})
