"""What a container tells the server about its instances: names only, never a value.

`POST A/reports/` takes `{"version": 1, "instances": [InstanceReport]}` with a read or write token.
A container sends it promptly after each change, and at least every REPORT_SECONDS. briefs.py has
the short form.
"""

from __future__ import annotations

from dataclasses import dataclass, field

REPORT_SECONDS = 5.0
# An instance that has not been reported for this long is no longer listed as live.
EXPIRY_SECONDS = 20.0
# A watcher waits this long for the answer, so a report that has queued for longer is dropped.
ANSWER_SECONDS = 5.0
MAX_INSTANCES_PER_REPORT = 500

RUNNING = "running"
EXITED = "exited"  # It ended cleanly, or was told to. Nothing else excuses it from a delivery.
CRASHED = "crashed"

# Whether the program uses what was delivered to it. docs/taking-effect.md says how it is known.
IN_USE = "in_use"
PENDING = "pending"  # Only this one can change with no further write, restart or recovery.
UNKNOWN = "unknown"
STALE = "stale"
FAILED = "failed"
EFFECTS = (IN_USE, PENDING, UNKNOWN, STALE, FAILED)  # From best to worst.


@dataclass(frozen=True)
class InstanceReport:
    # Unique to a process. In restart mode it stands for the command, across its restarts.
    id: str
    # The stable id by which a rollout's selector chooses.
    container: str
    hostname: str
    pid: int
    # What the process has really applied. `rollout` is set if that is a candidate.
    epoch: str
    revision: int
    rollout: str | None = None
    # The rollout whose candidate was handed to this instance, even if it died of it unapplied.
    offered_rollout: str | None = None
    state: str = RUNNING
    # Seconds since it started, so that the container's clock does not matter.
    age: float = 0.0
    mode: str = "hot"  # hot, auto, restart, signal, library or file
    source: str = "gateway"  # gateway or direct
    labels: dict[str, str] = field(default_factory=dict)
    # Keys that were not applied because they load code.
    refused: list[str] = field(default_factory=list)
    # "callback name: ExceptionType" for each callback whose latest call raised or is stuck.
    callback_failures: list[str] = field(default_factory=list)
    # The health command's verdict since the last change; None without one.
    healthy: bool | None = None
    # There is a health command, and it has given no verdict since the last change.
    health_pending: bool = False
    # Read tracking. With `tracking` false, the four lists say nothing.
    tracking: bool = False
    read: list[str] = field(default_factory=list)
    never_read: list[str] = field(default_factory=list)
    restart_needed: list[str] = field(default_factory=list)
    may_need_restart: list[str] = field(default_factory=list)
    # For every key that changed since it started. A watcher that does not say is UNKNOWN.
    effect: str = UNKNOWN
    # The keys that are not in use, whatever the reason, and those of them that it may have copied.
    effect_keys: list[str] = field(default_factory=list)
    stale: list[str] = field(default_factory=list)
    # For each stale key, where the program read it: "file:line".
    read_at: dict[str, str] = field(default_factory=dict)
    # Why it is not in use, in a few words of the watcher's own: "the new generation exited with 1".
    effect_cause: str = ""
    # The revision that `effect` judges, where that is not the one it holds: after a replacement or
    # a reload has failed, or while one is under way.
    offered_revision: int | None = None

    @property
    def tells_effect(self) -> bool:
        """False for a watcher of release 0.1. Later ones give a cause with every `unknown`."""
        return self.effect != UNKNOWN or bool(self.effect_cause)

    def effect_for(self, keys: frozenset[str]) -> str:
        """Its effect, leaving out what is stale only among other keys. No keys mean all."""
        if self.effect == STALE and keys and self.effect_keys and keys.isdisjoint(self.effect_keys):
            return PENDING if self.health_pending else IN_USE
        return self.effect
