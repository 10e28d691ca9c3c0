"""The project's own processes. Each reads its settings through `environment`."""

from __future__ import annotations

import http.client
from collections.abc import Mapping
from pathlib import Path

from hyac_site.stack.child import Child
from hyac_site.stack.ports import HOST

_CELERY = ["celery", "--quiet", "--app", "hyac_site.celery"]


class SiteProcess(Child):
    def __init__(
        self,
        name: str,
        arguments: list[str],
        log: Path,
        environment: Mapping[str, str],
        python: str,
    ) -> None:
        # -P, or a package named `applications` in the current folder would hide ours.
        super().__init__(name, [python, "-P", "-u", "-m", *arguments], log, environment)

    def start(self) -> None:
        self.spawn()


class Server(SiteProcess):
    def __init__(self, port: int, log: Path, environment: Mapping[str, str], python: str) -> None:
        self.port = port
        self.url = f"http://{HOST}:{port}"
        arguments = ["hyac_site.server", "--host", HOST, "--port", str(port)]
        super().__init__("The server", arguments, log, environment, python)

    def start(self) -> None:
        self.spawn()
        self.wait_for(self.is_ready)

    def is_ready(self) -> bool:
        connection = http.client.HTTPConnection(HOST, self.port, timeout=10)
        try:
            connection.request("GET", "/health/ready")
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()


def worker(log: Path, environment: Mapping[str, str], python: str) -> SiteProcess:
    # Tasks wait on MongoDB and on webhooks, so threads serve, at an eighth of the memory.
    arguments = [*_CELERY, "worker", "--pool", "threads", "--concurrency", "8"]
    arguments += ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    return SiteProcess("The Celery worker", arguments, log, environment, python)


def beat(schedule: Path, log: Path, environment: Mapping[str, str], python: str) -> SiteProcess:
    arguments = [*_CELERY, "beat", "--schedule", str(schedule)]
    return SiteProcess("Celery beat", arguments, log, environment, python)
