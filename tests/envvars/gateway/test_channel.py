"""The order of a channel's two inputs: reads and events. And writers that wait for them."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from bson import Timestamp

from applications.mongo import database
from envvars.gateway.channel import Channel
from runtime_watcher.protocol.published import COLLECTION
from tests.support.waiting import TIMEOUT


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


@pytest.mark.parametrize("ending", ["shown", "interrupted"])
def test_writer_gives_way_until_its_revision_is_shown_or_cannot_be(channel, versions, ending):
    with ThreadPoolExecutor() as threads:
        writer = threads.submit(channel.wait_until_shown, 2, 2 * TIMEOUT)
        channel.take_change(versions[1], at(20))
        assert not wait([writer], 0.05).done
        if ending == "shown":
            channel.take_change(versions[3], at(30))
        else:
            channel.lose_source()
        writer.result(TIMEOUT)


def test_writer_goes_on_though_its_revision_never_comes(channel):
    channel.wait_until_shown(1, 0.01)
    assert shown(channel) == 0
