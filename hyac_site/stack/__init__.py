"""The local stack: MongoDB, Redis, the server and Celery as child processes on loopback.

Tests start their services with the same classes, so this package needs no Django and runs on the
watcher's oldest Python.
"""


class StackError(Exception):
    """The stack cannot start or go on. The text says why and what to do, and holds no secret."""
