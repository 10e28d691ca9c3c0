"""How far Redis's record of the instances can be trusted."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from applications.models import Application
from envvars.fleet.instance import EXPIRY
from runtime_watcher.protocol.reports import REPORT_SECONDS

# Time for every running container to have reported once.
ROLL_CALL = timedelta(seconds=REPORT_SECONDS + 2)


@dataclass(frozen=True)
class Coverage:
    # When Redis was last found empty.
    began: datetime
    # The last spell in which no server could take reports. Both are `began` if there was none.
    paused: datetime
    resumed: datetime
    # When a new instance of this application last found no room.
    crowded: datetime | None = None

    def is_crowded(self, now: datetime) -> bool:
        return self.crowded is not None and now < self.crowded + ROLL_CALL

    def knows_who_is_live(self, application: Application, now: datetime) -> bool:
        heard = not _reported_before(application, self.resumed) or now >= self.resumed + ROLL_CALL
        return heard and not self.is_crowded(now)

    def knows_who_was_live(self, application: Application, moment: datetime) -> bool:
        """An instance that froze before Redis was emptied never reports again to say so."""
        return not _reported_before(application, self.began) or moment >= self.began + EXPIRY

    def oldest_live_report(self, moment: datetime) -> datetime:
        """An instance last heard before this was not live at `moment`."""
        unheard = self.paused <= moment < self.resumed + EXPIRY
        return (self.paused if unheard else moment) - EXPIRY


def _reported_before(application: Application, moment: datetime) -> bool:
    return application.first_reported_at is not None and application.first_reported_at < moment
