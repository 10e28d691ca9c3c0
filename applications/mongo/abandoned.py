"""Ending the transactions of a server that died, froze or lost its network in mid-write.

MongoDB keeps such a transaction for 60 to 90 s, and nobody else can write its rows meanwhile.
Ending one by mistake loses nothing: it is rolled back, and its owner tries again.
"""

import logging
import time
from collections.abc import Callable
from typing import Any

from pymongo import MongoClient
from pymongo.database import Database
from pymongo.errors import OperationFailure
from pymongo.read_concern import ReadConcern

logger = logging.getLogger(__name__)

# A transaction is a suspect once it has idled this long in all, and is abandoned if it then sends
# nothing for SILENCE_SECONDS. Ordinary ones last milliseconds.
SUSPECT_SECONDS = 1
SILENCE_SECONDS = 2
# So that a writer is not kept for all that time by a transaction that has ended meanwhile.
_LOOKS = 8
_WAIT_MILLISECONDS = 2000
# LockTimeout and MaxTimeMSExpired.
_GAVE_UP_WAITING = {24, 50}


def end_transactions(client: MongoClient[Any]) -> None:
    """Only those of clients with our MongoDB user and `appname`, which takes no privilege."""
    try:
        silent = _suspects(client)
        for _ in range(_LOOKS):
            if silent:
                time.sleep(SILENCE_SECONDS / _LOOKS)
                silent &= _suspects(client)
        # To MongoDB an empty list means every session.
        if silent:
            client.admin.command("killSessions", [{"id": session} for session, _, _ in silent])
            logger.warning("Ended %d transaction(s) whose server had gone silent.", len(silent))
    except OperationFailure as error:
        # A hosted MongoDB may withhold these commands. Its own time limit still applies.
        logger.warning("MongoDB would not end abandoned transactions (code %s).", error.code)


def outwait(
    database: Database[Any], command: dict[str, Any], check: Callable[[], None] = lambda: None
) -> None:
    """Run a command that waits for every open transaction on its collection, as `drop` does.

    `check` is called before each attempt, and raises to stop.
    """
    wait = _WAIT_MILLISECONDS
    # This ends: MongoDB lets no transaction stay open for much over a minute.
    while True:
        check()
        try:
            database.command(command, maxTimeMS=wait)
            return
        except OperationFailure as error:
            if error.code not in _GAVE_UP_WAITING:
                raise
        end_transactions(database.client)
        # It may also be slow by itself.
        wait *= 2


def _suspects(client: MongoClient[Any]) -> set[tuple[Any, int, int]]:
    """Each one's session, its number, and the work done for it, which any command adds to."""
    idle = {
        "type": "idleSession",
        "appName": client.options.pool_options.appname,
        "transaction.timeInactiveMicros": {"$gte": SUSPECT_SECONDS * 1_000_000},
    }
    # $currentOp refuses the client's own read concern.
    admin = client.get_database("admin", read_concern=ReadConcern("local"))
    found = admin.aggregate([{"$currentOp": {"idleSessions": True}}, {"$match": idle}])
    return {
        (
            each["lsid"]["id"],
            each["transaction"]["parameters"]["txnNumber"],
            each["transaction"]["timeActiveMicros"],
        )
        for each in found
    }
