"""One run of the command, with all that it has started."""

from __future__ import annotations

from dataclasses import dataclass, field
from time import monotonic

from runtime_watcher.supervisor.children import Child
from runtime_watcher.supervisor.holding import Holding

ON_TRIAL = "on trial"
SERVING = "serving"
LEAVING = "leaving"


@dataclass(eq=False)
class Generation:
    child: Child
    holding: Holding
    born: float = field(default_factory=monotonic)
    role: str = ON_TRIAL
    # Only then are its processes instances.
    has_served: bool = False
    # Set once it has been asked to end.
    deadline: float | None = None

    @property
    def pid(self) -> int:
        return self.child.pid

    @property
    def age(self) -> float:
        return monotonic() - self.born

    @property
    def running(self) -> bool:
        return not self.child.exited.done()
