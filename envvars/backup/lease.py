"""One restore at a time, by a lease that runs out soon after its holder has died."""

import contextlib
import secrets
import threading
import time
from collections.abc import Callable, Iterator

from pymongo.collection import Collection
from pymongo.errors import DuplicateKeyError, PyMongoError

from applications import database
from applications.database import Document
from applications.errors import Conflict
from envvars.progress import Progress

SECONDS = 10.0
COLLECTION = "hyac_restore_lease"


@contextlib.contextmanager
def held(progress: Progress) -> Iterator[Callable[[], None]]:
    """Gives a function that raises if another restore has taken over."""
    leases = database.collection(COLLECTION)
    mine: Document = {"_id": "restore", "holder": secrets.token_hex(12)}
    _acquire(leases, mine, progress)
    done = threading.Event()

    def keep() -> None:
        while not done.wait(SECONDS / 5):
            with contextlib.suppress(PyMongoError):
                leases.update_one(mine, {"$inc": {"beat": 1}})

    def check() -> None:
        if not leases.find_one(mine):
            raise Conflict("Another restore has taken over from this one.")

    threading.Thread(target=keep, daemon=True).start()
    try:
        yield check
    finally:
        done.set()
        with contextlib.suppress(PyMongoError):
            leases.delete_one(mine)


def _acquire(leases: Collection[Document], mine: Document, progress: Progress) -> None:
    if earlier := leases.find_one():
        progress.begin("Making sure that the last restore has stopped")
        # No clocks are compared: a holder is dead if its count has not moved.
        time.sleep(SECONDS)
        leases.delete_one(earlier)
    try:
        leases.insert_one({**mine, "beat": 0})
    except DuplicateKeyError:
        raise Conflict("Another restore is running. Nothing was changed.") from None
