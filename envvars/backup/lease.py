"""One restore at a time, by a lease that runs out soon after its holder has died or stalled."""

import contextlib
import secrets
import threading
import time
from collections.abc import Iterator

from pymongo.errors import DuplicateKeyError, PyMongoError

from applications.errors import Conflict
from applications.mongo import database
from applications.mongo.database import Document
from envvars.support.progress import Progress

SECONDS = 10.0
COLLECTION = "hyac_restore_lease"


class TakenOver(Conflict):
    def __init__(self) -> None:
        super().__init__("Another restore has taken over, so this one has stopped.")


class Lease:
    def __init__(self) -> None:
        self.holder = secrets.token_hex(12)
        self._leases = database.collection(COLLECTION)
        self._mine: Document = {"_id": "restore", "holder": self.holder}
        self._renewed = 0.0

    def check(self) -> None:
        """Raise TakenOver, unless the lease is ours for some seconds more. It seldom has to ask."""
        # The wall clock, since the monotonic one stands still while a machine is suspended.
        if abs(time.time() - self._renewed) > SECONDS / 2:
            self.renew()

    def renew(self) -> None:
        asked = time.time()
        if not self._leases.update_one(self._mine, {"$inc": {"beat": 1}}).matched_count:
            raise TakenOver
        self._renewed = asked

    def acquire(self, progress: Progress) -> None:
        if earlier := self._leases.find_one({"_id": self._mine["_id"]}):
            progress.begin("Making sure that the last restore has stopped")
            # No clocks are compared: a holder is dead if its count has not moved.
            time.sleep(SECONDS)
            self._leases.delete_one(earlier)
        try:
            self._leases.insert_one({**self._mine, "beat": 0})
        except DuplicateKeyError:
            raise Conflict("Another restore is running. Nothing was changed.") from None

    def release(self) -> None:
        self._leases.delete_one(self._mine)


@contextlib.contextmanager
def held(progress: Progress) -> Iterator[Lease]:
    lease, done = Lease(), threading.Event()
    lease.acquire(progress)

    def keep() -> None:
        while not done.wait(SECONDS / 5):
            with contextlib.suppress(PyMongoError, TakenOver):
                lease.renew()

    threading.Thread(target=keep, daemon=True).start()
    try:
        yield lease
    finally:
        done.set()
        with contextlib.suppress(PyMongoError):
            lease.release()
