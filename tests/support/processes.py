"""Running a program and waiting for what it prints."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil

from hyac_site.stack.child import Guard
from tests.support.waiting import TIMEOUT, wait_until

ROOT = Path(__file__).resolve().parents[2]


def child_environment(extra=None):
    """This environment with the project importable, plus `extra`, where None removes a name."""
    merged = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONUNBUFFERED": "1"}
    merged.pop("DJANGO_SETTINGS_MODULE", None)
    merged.update(extra or {})
    return {name: str(value) for name, value in merged.items() if value is not None}


class Process:
    """A program in a session of its own. Its lines gather in `stdout`, `stderr` and `lines`."""

    def __init__(self, *command, env=None, cwd=ROOT):
        self.popen = subprocess.Popen(
            [str(word) for word in command],
            env=child_environment(env),
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
        self.pid = self.popen.pid
        self._guard = Guard(self.pid)
        self.stdout, self.stderr, self.lines = [], [], []
        self._cursors = {"stdout": 0, "stderr": 0, "lines": 0}
        self._readers = [
            threading.Thread(target=self._read, args=pair, daemon=True)
            for pair in [(self.popen.stdout, self.stdout), (self.popen.stderr, self.stderr)]
        ]
        for reader in self._readers:
            reader.start()

    @classmethod
    def python(cls, *arguments, **options):
        return cls(sys.executable, *arguments, **options)

    @property
    def output(self):
        return "\n".join(self.lines)

    @property
    def running(self):
        return self.popen.poll() is None

    def wait_for(self, pattern, timeout=TIMEOUT, stream="lines"):
        """The match of `pattern` in the first line after the one that was last waited for."""
        __tracebackhide__ = True
        lines = getattr(self, stream)

        def found():
            ended = not any(reader.is_alive() for reader in self._readers)
            for index in range(self._cursors[stream], len(lines)):
                if match := re.search(pattern, lines[index]):
                    self._cursors[stream] = index + 1
                    return match
            assert not ended
            return None

        try:
            return wait_until(found, timeout, interval=0.005)
        except AssertionError:
            state = f"exit status {self.popen.poll()}"
            raise AssertionError(f"no line with {pattern!r} ({state}):\n{self.output}") from None

    def write_line(self, text):
        self.popen.stdin.write(text + "\n")
        self.popen.stdin.flush()

    def send_signal(self, number):
        self.popen.send_signal(number)

    def wait(self, timeout=TIMEOUT):
        """The exit status, once the output is complete."""
        __tracebackhide__ = True
        try:
            status = self.popen.wait(timeout)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"still running after {timeout} s:\n{self.output}") from None
        for reader in self._readers:
            reader.join(2)
        return status

    def stop(self, number=signal.SIGTERM):
        self.send_signal(number)
        return self.wait()

    def descendants(self):
        with contextlib.suppress(psutil.NoSuchProcess):
            if self.running:
                return psutil.Process(self.pid).children(recursive=True)
        return []

    def close(self):
        """Kill it and all that it started."""
        descendants = self.descendants()
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        for descendant in descendants:
            with contextlib.suppress(psutil.NoSuchProcess):
                descendant.kill()
        self.popen.wait()
        self._guard.release()
        with contextlib.suppress(BrokenPipeError):
            self.popen.stdin.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _read(self, pipe, lines):
        with pipe:
            for line in pipe:
                lines.append(line.rstrip("\n"))
                self.lines.append(line.rstrip("\n"))


def is_alive(process):
    """Whether a `psutil.Process` still runs. An orphan that nobody has reaped does not."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
