"""Clients that write at once, and repeat each write until a server acknowledges it."""

import itertools
import random
import threading
import time

import httpx

from tests.faults.history import PREFIX, Write
from tests.support.api import Api
from tests.support.waiting import wait_until

WRITERS = 3
PAUSE_SECONDS = 0.15
MOST_WRITES = 2000
# Then a client tries the other server.
PATIENCE_SECONDS = 8


class Writers:
    def __init__(self, cluster, app_id, history, seed):
        self.acknowledged = {}
        self.retries = 0
        self.longest_write = 0
        self._history = history
        self._path = f"applications/{app_id}/changes/"
        self._clients = [Api(server.url, cluster.stack.token).http for server in cluster.servers]
        self._lock = threading.Lock()
        self._writing, self._ended, self._in_flight = True, False, 0
        self._threads = [
            threading.Thread(target=self._work, args=[n, random.Random(f"{seed}-{n}")], daemon=True)
            for n in range(WRITERS)
        ]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._ended = True
        for thread in self._threads:
            thread.join()

    def resume(self):
        self._writing = True

    def pause(self):
        """Begin no new write. Those under way go on until they are acknowledged."""
        with self._lock:
            self._writing = False

    def drain(self):
        self.pause()
        wait_until(lambda: not self._in_flight, what="the writes under way to be acknowledged")

    def wait_for_writes(self, count):
        target = len(self.acknowledged) + count
        wait_until(lambda: len(self.acknowledged) >= target, what=f"{count} more writes")

    def _work(self, writer, chance):
        for number in range(MOST_WRITES):
            time.sleep(chance.uniform(0, 2 * PAUSE_SECONDS))
            wait_until(lambda: self._ended or self._take_turn(), timeout=600)
            if self._ended:
                return
            began = time.monotonic()
            self._send(_make_write(writer, number, chance), chance.randrange(2))
            with self._lock:
                self.longest_write = max(self.longest_write, time.monotonic() - began)
                self._in_flight -= 1

    def _take_turn(self):
        with self._lock:
            self._in_flight += self._writing
            return self._writing

    def _send(self, write, first_server):
        self._history.writes[write.id] = write
        body = {"set": write.set, "unset": write.unset, "reason": write.id}
        headers = {"Idempotency-Key": write.id}
        for attempt in itertools.count(first_server):
            try:
                answer = self._clients[attempt % 2].post(
                    self._path, json=body, headers=headers, timeout=PATIENCE_SECONDS
                )
            except httpx.TransportError:
                pass
            else:
                if answer.status_code == 200:
                    self.acknowledged[write.id] = answer.json()["revision"]
                    return
                if answer.status_code != 503:
                    told = f"{answer.status_code} {answer.text[:200]}"
                    self._history.incidents.append(f"answer: write {write.id} got {told}")
            if self._ended:
                return
            self.retries += 1
            time.sleep(0.1)


def _make_write(writer, number, chance):
    """Its id is in three values, so no two revisions look alike and a torn state shows."""
    name = f"{writer}.{number}"
    keys = [f"{PREFIX}USER_{writer}", f"{PREFIX}PASSWORD_{writer}", f"{PREFIX}LAST"]
    extra = f"{PREFIX}EXTRA_{chance.randrange(5)}"
    if chance.random() < 0.5:
        return Write(name, dict.fromkeys(keys, name), (extra,))
    return Write(name, dict.fromkeys([*keys, extra], name))
