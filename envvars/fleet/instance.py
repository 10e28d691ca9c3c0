"""What the server knows of one process."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from runtime_watcher.protocol.reports import (
    EXPIRY_SECONDS,
    IN_USE,
    PENDING,
    RUNNING,
    STALE,
    InstanceReport,
)

EXPIRY = timedelta(seconds=EXPIRY_SECONDS)


@dataclass(frozen=True, kw_only=True)
class Instance(InstanceReport):
    """Its last report, and two times by the servers' clock."""

    started_at: datetime
    # For one that has exited or crashed, this is when that was reported.
    reported_at: datetime

    def __str__(self) -> str:
        return f"{self.hostname} pid {self.pid}"

    def has(self, epoch: str, revision: int) -> bool:
        return self.epoch == epoch and self.revision >= revision

    def was_offered(self, epoch: str, revision: int) -> bool:
        """Whether its `effect` speaks of that revision, which it may have failed to take."""
        return self.epoch == epoch and max(self.revision, self.offered_revision or -1) >= revision

    def effect_for(self, keys: frozenset[str]) -> str:
        """Its effect, leaving out what is stale only among other keys. No keys mean all."""
        if self.effect == STALE and keys and self.effect_keys and keys.isdisjoint(self.effect_keys):
            return PENDING if self.health_pending else IN_USE
        return self.effect

    def is_live(self, now: datetime) -> bool:
        return self.state == RUNNING and not self.is_silent(now)

    def is_silent(self, now: datetime) -> bool:
        """It has stopped reporting without saying that it ended."""
        return self.state == RUNNING and now - self.reported_at > EXPIRY


def position(instance: Instance) -> str:
    return f"{instance.hostname} {instance.pid:010} {instance.id}"
