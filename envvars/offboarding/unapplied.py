"""Values that a person met in a proposal, a rollout or a schedule.

Such a change may never be applied, or not in their name, and somebody else may set its values.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from applications.models import User
from applications.mongo import database
from envvars.models import Proposal
from envvars.models.waiting import WaitingChange
from envvars.offboarding.sightings import BLIND_KINDS, Seen, Sighting
from envvars.values.state import State


def seen_by(user: User, states: Mapping[Any, State]) -> Iterator[tuple[Sighting, Seen]]:
    for row, revealed in _rows(user):
        if not (state := states.get(row.serializable_value("application"))):
            continue
        if not revealed and state.vault.open_change_set(row.change_set).kind in BLIND_KINDS:
            continue
        how = f"a {row._meta.verbose_name}"
        sighting = Sighting(state.head.pk, how, row.created_at, row.created_at, row.created_at)
        for change in map(state.vault.open_change, row.preview):
            before, after = change.before, change.after
            if change.own and after and (revealed or not before or before.value != after.value):
                yield sighting, [(change.key, after)]


def _rows(user: User) -> Iterator[tuple[WaitingChange, bool]]:
    """Each with whether they revealed it. Otherwise they are its author."""
    for proposal in database.find(Proposal, {"revealed_to": user.pk.hex}):
        yield proposal, True
    for model in WaitingChange.kinds():
        for row in database.find(model, {"user_id": user.pk.hex}):
            yield row, False
