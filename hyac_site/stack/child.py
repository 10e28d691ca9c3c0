"""A child process that cannot outlive its parent."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from hyac_site.stack import StackError, interrupts

# Waits on a pipe that only the parent writes to. The kernel closes that pipe however the parent
# ends, SIGKILL included, and the guard then ends the child's process group.
_GUARD = """
read -r _
kill -s TERM -- "-$1"; kill -s CONT -- "-$1"
for _ in 1 2 3 4 5 6 7 8 9 10; do sleep 1; kill -s 0 -- "-$1" || exit; done
kill -s KILL -- "-$1"
"""


class Guard:
    """Ends a process group if this process dies before it calls `release`."""

    def __init__(self, group: int) -> None:
        self._shell = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "guard", str(group)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def release(self) -> None:
        if self._shell.returncode is None:
            self._shell.kill()
            self._shell.communicate()


class Child:
    """One program in a process group of its own, with its output appended to `log`."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        log: Path,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.name = name
        self.command = command
        self.log = log
        self.environment = environment
        self._started: tuple[subprocess.Popen[bytes], Guard] | None = None
        self._terminated = False

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._started is not None and self._process.poll() is None

    @property
    def _process(self) -> subprocess.Popen[bytes]:
        if self._started is None:
            raise StackError(f"{self.name} has not been started.")
        return self._started[0]

    def spawn(self) -> None:
        interrupts.check()
        self.kill()
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                self.command,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Ctrl-C then reaches the parent alone, which stops its children in order.
                start_new_session=True,
            )
        self._started = process, Guard(process.pid)
        self._terminated = False

    def run(self) -> None:
        """Run the program to its end, which must be a success."""
        try:
            self.spawn()
            while self.running:
                _pause()
            if self._process.returncode:
                self.check()
        finally:
            self.stop()

    def check(self) -> None:
        """Raise, with the end of the log, if the program has exited."""
        status = self._process.poll()
        if status is not None:
            how = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            raise StackError(f"{self.name} {how}. {self._end_of_log()}")

    def wait_for(self, ready: Callable[[], object], timeout: float = 120) -> None:
        deadline = time.monotonic() + timeout
        while not ready():
            self.check()
            if time.monotonic() > deadline:
                raise StackError(
                    f"{self.name} is not ready after {timeout} s. {self._end_of_log()}"
                )
            _pause()

    def send_signal(self, number: int) -> None:
        self._process.send_signal(number)

    def terminate(self) -> None:
        """Send SIGTERM, once: many programs give up their work on a second one."""
        if self.running and not self._terminated:
            self._terminated = True
            self.send_signal(signal.SIGTERM)

    def stop(self, grace: float = 30) -> None:
        """Ask the program to stop, and kill what is left of it after `grace` seconds."""
        self.terminate()
        if self.running:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(grace)
        self.kill()

    def kill(self) -> None:
        if self._started is not None:
            process, guard = self._started
            # macOS answers EPERM for a group of zombies.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            guard.release()
            self._started = None

    def _end_of_log(self) -> str:
        with self.log.open("rb") as log:
            log.seek(max(0, self.log.stat().st_size - 4000))
            lines = log.read().decode(errors="replace").splitlines()[-10:]
        return "\n  ".join([f"The end of {self.log}:", *lines])


def _pause() -> None:
    interrupts.check()
    time.sleep(0.05)
