"""How to run the command."""

from __future__ import annotations

from dataclasses import dataclass, field

HOT = "hot"
AUTO = "auto"
RESTART = "restart"
SIGNAL = "signal"
LIBRARY = "library"
FILE = "file"
# The default where the command is replaced. Celery's pool can stall for 30 s after its last task
# (billiard's GUARANTEE_MESSAGE_CONSUMPTION_RETRY_LIMIT), and only then returns what it had fetched.
REPLACING_GRACE_PERIOD = 60.0


@dataclass(frozen=True)
class Options:
    command: list[str] = field(default_factory=list)
    mode: str = HOT
    reload_signal: int = 0
    quiet_period: float = 1.0
    max_wait: float = 10.0
    jitter: float = 1.0
    grace_period: float = 30.0
    min_uptime: float = 2.0
    health_command: str = ""
    health_interval: float = 5.0
    health_timeout: float = 10.0
    health_failures: int = 3
    preflight_command: str = ""
    # For a key, the user's own verdict: "in_use" or "stale".
    assume: dict[str, str] = field(default_factory=dict)
    listen: list[tuple[str, int]] = field(default_factory=list)
    # Whether a new generation starts beside the old one. None: if the command listens.
    overlap: bool | None = None
    ready_timeout: float = 60.0
    drain_period: float = 15.0

    @property
    def replaces(self) -> bool:
        """Whether a new generation must prove itself, and gives way to the old values if not."""
        asked = bool(self.listen) if self.overlap is None else self.overlap
        return self.mode == AUTO or (self.mode == RESTART and asked)
