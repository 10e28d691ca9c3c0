"""The order of a channel's three inputs: reads, events, and this process's own commits."""

import pytest
from bson import Timestamp

from applications.errors import Invalid
from applications.mongo import database
from envvars.gateway.channel import Channel
from envvars.writing import publish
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


def test_own_commit_is_shown_at_once_and_once(channel, versions):
    channel.take_commit(versions[2], before=at(15), after=at(20))
    frame = channel.frame
    assert shown(channel) == 2
    channel.take_change(versions[1], at(15))
    channel.take_change(versions[2], at(20))
    assert channel.frame is frame


def test_own_commit_that_is_overtaken_by_a_newer_event_is_dropped(channel, versions):
    channel.take_change(versions[2], at(30))
    channel.take_commit(versions[1], before=at(15), after=at(40))
    assert shown(channel) == 2


def test_commit_that_was_acknowledged_late_hides_no_newer_event(channel, versions):
    channel.take_commit(versions[1], before=at(15), after=at(40))
    channel.take_change(versions[2], at(30))
    assert shown(channel) == 2


def test_read_that_may_be_older_than_an_own_commit_is_repeated(channel, versions):
    channel.take_commit(versions[1], before=at(15), after=at(20))
    assert not channel.take_read(versions[0], at(17))
    assert shown(channel) == 1
    assert channel.take_read(versions[2], at(21))
    assert shown(channel) == 2


def test_observers_hear_of_a_commit_between_its_two_times_and_never_of_a_rollback(
    editor, monkeypatch
):
    heard = []
    monkeypatch.setattr(publish, "OBSERVERS", [lambda *arguments: heard.append(arguments)])

    def write_and_fail():
        editor.write(A="never")
        raise Invalid({"A": "second thoughts"})

    with pytest.raises(Invalid):
        database.transact(write_and_fail)
    with database.collection(COLLECTION).watch(
        [{"$match": {"operationType": "replace"}}]
    ) as stream:
        editor.write(A="1")
        event = next(stream)
    [(document, before, after)] = heard
    assert document["environment_variables"] == event["fullDocument"]["environment_variables"]
    assert before < event["clusterTime"] <= after
