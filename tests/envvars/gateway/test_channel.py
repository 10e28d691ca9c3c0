"""The order of a channel's two inputs: reads and events."""

import pytest
from bson import Timestamp

from applications.mongo import database
from envvars.gateway.channel import Channel
from runtime_watcher.protocol.published import COLLECTION


def at(second):
    return Timestamp(second, 1)


@pytest.fixture
def versions(editor):
    """The published document at revisions 0 to 3."""
    found = [database.collection(COLLECTION).find_one()]
    for number in range(3):
        editor.write(N=str(number))
        found.append(database.collection(COLLECTION).find_one())
    return found


@pytest.fixture
def channel(shop, versions):
    channel = Channel(shop.pk, "shop")
    channel.take_read(versions[0], at(10))
    return channel


def shown(channel):
    return channel.frame.snapshot.revision


def test_event_from_before_a_read_is_ignored_and_so_is_a_read_from_before_an_event(
    channel, versions
):
    channel.take_read(versions[2], at(20))
    channel.take_change(versions[1], at(15))
    assert shown(channel) == 2
    channel.take_change(versions[3], at(30))
    channel.take_read(versions[2], at(25))
    assert shown(channel) == 3
