from dataclasses import dataclass
from datetime import datetime

from envvars.rollouts.judging import Sighting


@dataclass(frozen=True)
class Survey:
    sightings: list[Sighting]
    since: datetime
