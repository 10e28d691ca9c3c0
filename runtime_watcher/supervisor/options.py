"""How to run the command."""

from __future__ import annotations

from dataclasses import dataclass, field

HOT = "hot"
RESTART = "restart"
SIGNAL = "signal"
LIBRARY = "library"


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
