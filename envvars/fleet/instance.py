"""What the server knows of one process."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta

from runtime_watcher.protocol.reports import (
    EXPIRY_SECONDS,
    RUNNING,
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

    @property
    def keys_not_in_use(self) -> list[tuple[str, str]]:
        """Each with the place where it was read, if that is known."""
        return [(key, self.read_at.get(key, "")) for key in self.effect_keys]

    def is_live(self, now: datetime) -> bool:
        return self.state == RUNNING and not self.is_silent(now)

    def is_silent(self, now: datetime) -> bool:
        """It has stopped reporting without saying that it ended."""
        return self.state == RUNNING and now - self.reported_at > EXPIRY


@dataclass(frozen=True)
class Cohort:
    """Instances that differ only in which process they are, and so are judged as one."""

    # It has no identity and no reads. Its `reported_at` is the earliest that a member's can be.
    like: Instance
    count: int
    # How many of them started after the moment that was asked about.
    late: int
    name: str
    # Their last reports are from before this, if it is given.
    until: datetime | None


def size(cohorts: Iterable[Cohort]) -> int:
    return sum(cohort.count for cohort in cohorts)


def position(instance: Instance) -> str:
    return position_of(instance.hostname, instance.pid, instance.id)


def position_of(hostname: str, pid: int, instance_id: str) -> str:
    return f"{hostname} {pid:010} {instance_id}"
