"""A restore takes the variables back, but not the databases whose logins are rotated."""

from bson import ObjectId
from django.utils import timezone

from envvars.backup.since_backup import APPLICATIONS, SinceBackup
from envvars.models import Proposal, Rotation, RotationRun

_ROTATIONS, _RUNS = Rotation._meta.db_table, RotationRun._meta.db_table
_NOTE = "A restore cut it short."


def keep_current(since: SinceBackup) -> None:
    """Each rotation stays as it is today, and is set to try its restored login at once."""
    _keep_todays(since)
    now, staged = timezone.now(), since.staged
    under_way = {"ended_at": None}
    cut_short = [
        pk for db in (since.live, staged) for pk in db[_RUNS].distinct("rotation_id", under_way)
    ]
    staged[_ROTATIONS].update_many({"_id": {"$in": cut_short}}, {"$set": {"unsettled": True}})
    # A worker loses its claim, but may have a command on its way until that would have lapsed.
    staged[_ROTATIONS].update_many({}, {"$set": {"check_at": now, "due_at": now, "claim": ""}})

    # A restored run must not go on: its password may have been published and retired since.
    proposals = [ObjectId(pk) for pk in staged[_RUNS].distinct("proposal", under_way) if pk]
    staged[Proposal._meta.db_table].update_many(
        {"_id": {"$in": proposals}, "state": Proposal.State.OPEN.value},
        {"$set": {"state": Proposal.State.WITHDRAWN.value, "closed_at": now, "note": _NOTE}},
    )
    ended = {"step": RotationRun.Step.CANCELLED.value, "ended_at": now, "sealed_password": ""}
    event = {"time": now.isoformat(), "text": _NOTE}
    staged[_RUNS].update_many(
        under_way, {"$set": {**ended, "note": "", "obstacles": []}, "$push": {"events": event}}
    )
    _drop_deleted(since)


def _keep_todays(since: SinceBackup) -> None:
    """Also one that was made since: it has locked the login that the backup holds."""
    rotations, applications = since.staged[_ROTATIONS], since.staged[APPLICATIONS].distinct("_id")
    for row in since.live[_ROTATIONS].find({"application_id": {"$in": applications}}):
        rotations.replace_one({"_id": row["_id"]}, row, upsert=True)


def _drop_deleted(since: SinceBackup) -> None:
    pks = [ObjectId(entry["detail"]["id"]) for entry in since.entries("rotation.delete")]
    since.staged[_RUNS].delete_many({"rotation_id": {"$in": pks}})
    done = since.staged[_ROTATIONS].delete_many({"_id": {"$in": pks}})
    since.kept["deleted rotations"] += done.deleted_count
