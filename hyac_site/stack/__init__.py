"""The local stack: MongoDB, Redis, the server and Celery as child processes on loopback.

Tests start their services with the same classes, so `child`, `files`, `ports`, `mongo` and
`redis` need no Django and run on the watcher's oldest Python.
"""


class StackError(Exception):
    """The stack cannot start or go on. The text says why and what to do, and holds no secret."""
