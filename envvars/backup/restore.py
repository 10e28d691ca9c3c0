"""Restoring a backup under running servers.

The backup is verified, loaded into a scratch database and migrated there. Then the fence stops all
writers, the scratch copy takes in what must be kept and is published, and the live collections are
made equal to it. Watchers follow only the published documents, which are replaced last, each whole.
"""

import os
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO

from applications import access, audit, database
from applications.actors import Actor
from applications.errors import Conflict, Refusal
from envvars.backup import contents, fence, lease, republish, rows, staging, target, waiting
from envvars.backup.archive import BadBackup, Reader
from envvars.backup.later import APPLICATIONS, AUDIT, MEMBERSHIPS, TOKENS, USERS, Later
from envvars.models import Head
from envvars.models.head import RESTORING
from envvars.progress import Progress
from envvars.sealed import server_keyring
from envvars.signin import second_factors
from runtime_watcher.protocol.published import COLLECTION as PUBLISHED
from runtime_watcher.sealing import Keyring, SealError

_HEADS = Head._meta.db_table
# Swapped in one transaction, so that no token that stays valid is refused even for a moment.
_ACCESS = [USERS, APPLICATIONS, MEMBERSHIPS, TOKENS]


@dataclass(frozen=True)
class Restored:
    backup_time: datetime
    applications: int
    # What was kept of the time since the backup, and what was made since and is gone.
    kept: Counter[str]
    removed: Counter[str]


def restore(
    actor: Actor,
    path: Path,
    progress: Progress,
    *,
    replace: bool = False,
    backup_keyring: Keyring | None = None,
) -> Restored:
    """`backup_keyring` has keys that the backup needs and the servers no longer have."""
    access.require_superuser(actor)
    rings = filter(None, [server_keyring(), backup_keyring])
    keyring = Keyring(key for ring in rings for key in ring.keys.values())
    try:
        with path.open("rb") as file:
            _verify(file, keyring, progress)
            target.prepare(progress)
            _check_may_overwrite(replace)
            return _restore(actor, Reader(file, keyring), keyring, progress, replace)
    except OSError as error:
        cause = error.strerror or "it is not a regular file"
        raise Refusal(f"Cannot read {path}: {cause}. Nothing was changed.") from None
    except BadBackup as error:
        raise BadBackup(f"{path} {error}. Nothing was changed.") from None
    except SealError as error:
        raise BadBackup(
            f"{path} does not open: {error}. Give every key of its time in HYAC_BACKUP_KEYRING. "
            "Nothing was changed."
        ) from None


def _verify(file: IO[bytes], keyring: Keyring, progress: Progress) -> None:
    reader = Reader(file, keyring)
    progress.begin("Verifying the file", os.fstat(file.fileno()).st_size)
    position = 0
    for _ in reader:
        progress.advance(file.tell() - position)
        position = file.tell()
    staging.check_not_newer(reader.manifest)


def _check_may_overwrite(replace: bool) -> None:
    if not (replace or fence.is_up() or target.is_new()):
        raise Conflict(
            "The database holds data. To put the backup in its place, add --replace. "
            "Nothing was changed."
        )


def _restore(
    actor: Actor, reader: Reader, keyring: Keyring, progress: Progress, replace: bool
) -> Restored:
    time = reader.manifest.time
    with lease.held(progress) as check_lease, staging.scratch() as scratch:
        scratch.load(reader, progress)
        later = Later(database.collection(Head).database, scratch.database)
        _check_may_overwrite(replace)
        resumed = fence.is_up()
        try:
            progress.begin("Pausing writes")
            fence.put_up()
            if target.is_new():
                target.keep_operator(later)
            later.keep_all()
            waiting.keep_ended(later)
            republish.renew_heads(later, keyring)
            with scratch.as_default():
                second_factors.reseal(keyring)
                count = republish.publish_all(actor, time.isoformat(), progress)
                audit.record(actor, "backup.restore", notable=True, backup_time=time.isoformat())
            removed = _made_since(later)
        except BaseException:
            check_lease()
            if not resumed:
                fence.take_down()
            raise
        check_lease()
        _swap(later, progress, reader.manifest.rows)
        check_lease()
        fence.take_down()
    return Restored(time, count, +later.kept, removed)


def _made_since(later: Later) -> Counter[str]:
    names = {"applications": APPLICATIONS, "users": USERS, "tokens": TOKENS}
    counts: Counter[str] = Counter()
    for label, name in names.items():
        known = later.staged[name].distinct("_id")
        counts[label] = later.live[name].count_documents({"_id": {"$nin": known}})
    return +counts


def _swap(later: Later, progress: Progress, total: int) -> None:
    staged, live = later.staged, later.live
    progress.begin("Replacing the data", total)
    rows.add_absent(staged[AUDIT], live[AUDIT], progress.advance)
    # From here until its head is replaced, reading an application's variables gets a 503.
    mark = {"$set": {"stamp": RESTORING}}
    for head in staged[_HEADS].find():
        where = {"_id": head.pop("_id")}
        del head["stamp"]
        update = {**mark, "$setOnInsert": head}
        live[_HEADS].update_one(where, update, upsert=True, bypass_document_validation=True)
    live[_HEADS].update_many({}, mark, bypass_document_validation=True)

    for name in contents.collections():
        if name not in (AUDIT, _HEADS, *_ACCESS):
            rows.mirror(staged[name], live[name], progress.advance)

    def swap_access() -> None:
        for name in _ACCESS:
            rows.mirror(staged[name], live[name], progress.advance)

    database.transact(swap_access)
    for name in PUBLISHED, _HEADS:
        rows.copy(staged[name], live[name], progress.advance)
        rows.delete_absent(staged[name], live[name])
