"""The rotations whose administrator's login a person knows, because they entered its URL."""

from dataclasses import dataclass

from applications.models import AuditEntry, User
from applications.mongo import database
from envvars.models import Rotation


@dataclass(frozen=True)
class EnteredUrl:
    app_id: str
    rotation: str
    # Where to change the administrator's password. The rest of the URL stays sealed.
    servers: list[str]


def last_entered_by(user: User) -> list[EnteredUrl]:
    query = {
        "action": {"$in": ["rotation.create", "rotation.change"]},
        "$or": [{"action": "rotation.create"}, {"detail.changed": "url"}],
    }
    last = {
        (entry.application_pk, entry.detail["rotation"]): entry.user_id
        for entry in database.find(AuditEntry, query, sort=[("time", 1), ("_id", 1)])
    }
    if user.pk.hex not in last.values():
        return []
    return [
        EnteredUrl(rotation.application.app_id, rotation.name, rotation.servers)
        for rotation in Rotation.objects.select_related("application").order_by("name")
        if last.get((rotation.application_id, rotation.name)) == user.pk.hex
    ]
