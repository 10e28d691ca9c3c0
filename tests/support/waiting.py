"""Waiting on a condition."""

import time

TIMEOUT = 60


def wait_until(condition, timeout=TIMEOUT, what=None, interval=0.02, ignore=()):
    """Return the first true result of `condition()`. Exceptions in `ignore` count as false."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = last = condition()
        except ignore as error:
            result, last = None, error
        if result:
            return result
        if time.monotonic() > deadline:
            what = what or getattr(condition, "__qualname__", "a condition")
            raise AssertionError(f"waited {timeout} s for {what}; the last result was {last!r}")
        time.sleep(interval)
