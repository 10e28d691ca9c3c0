"""Which form of a snapshot a listener gets, and what a bad connection does to the others."""

import asyncio
from unittest.mock import Mock

from envvars.gateway import frames
from envvars.gateway.listener import Grant, Listener
from runtime_watcher.protocol.snapshot import Snapshot

STATES = [Snapshot("shop", "first", number, {"N": str(number)}) for number in range(6)]
UPDATES = [frames.Update(*pair) for pair in zip(STATES, [None, *STATES], strict=False)]


class Peer:
    def __init__(self):
        self.got, self.broken, self.reading = [], False, asyncio.Event()
        self.reading.set()
        self.listener = Listener(Grant(1, "", ""), self.send, Mock(), takes_patches=True)
        self.running = asyncio.create_task(self.listener.run())

    async def send(self, message):
        if self.broken:
            raise RuntimeError("the transport is closed")
        await self.reading.wait()
        self.got.append(message)

    async def offer(self, *offered):
        for frame in offered:
            self.listener.offer(frame)
            await asyncio.sleep(0)


def test_patch_follows_only_the_snapshot_that_it_is_made_from():
    async def scenario():
        peer = Peer()
        await peer.offer(*UPDATES[:2])
        peer.reading.clear()
        await peer.offer(*UPDATES[2:5])
        peer.reading.set()
        await asyncio.sleep(0)
        await peer.offer(UPDATES[5])
        return peer.got

    first, second, third, _, fifth, sixth = UPDATES
    assert second.compact != second.whole
    expected = [first.whole, second.compact, third.whole, fifth.whole, sixth.compact]
    assert asyncio.run(scenario()) == expected


def test_doubt_holds_back_patches_and_ends_with_a_whole_snapshot():
    async def scenario():
        peer = Peer()
        await peer.offer(UPDATES[0])
        peer.listener.doubt(frames.NO_MONGODB)
        await asyncio.sleep(0)
        await peer.offer(UPDATES[1])
        held_back = len(peer.got)
        peer.listener.doubt(None)
        await asyncio.sleep(0)
        return held_back, peer.got

    expected = [UPDATES[0].whole, frames.NO_MONGODB.whole, UPDATES[1].whole]
    assert asyncio.run(scenario()) == (2, expected)


def test_broken_connection_fails_its_own_task_and_not_the_one_that_offers():
    async def scenario():
        peer = Peer()
        await peer.offer(UPDATES[0])
        peer.broken = True
        await peer.offer(UPDATES[1])
        return peer.running.exception()

    assert isinstance(asyncio.run(scenario()), RuntimeError)
