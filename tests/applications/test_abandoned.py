import threading
import time

import pytest
from django.db import connection
from pymongo import MongoClient
from pymongo.errors import OperationFailure

from applications import abandoned, database
from applications.errors import Unavailable
from envvars.models import Head
from tests.fixtures import published
from tests.support.waiting import wait_until


@pytest.fixture(autouse=True)
def _short_silence(monkeypatch):
    monkeypatch.setattr(abandoned, "SUSPECT_SECONDS", 0.1)
    monkeypatch.setattr(abandoned, "SILENCE_SECONDS", 1)


@pytest.fixture
def hold_head(shop, cleanup):
    """Writes the head of `shop` in another client's transaction. Returns a way to go on with it."""

    def hold(**options):
        client = cleanup.enter_context(MongoClient(**connection.get_connection_params() | options))
        session = cleanup.enter_context(client.start_session())
        session.start_transaction()
        heads = client[connection.database.name][Head._meta.db_table]
        heads.update_one({"_id": shop.pk}, {"$set": {"revision": 99}}, session=session)
        return lambda: heads.find_one(session=session)

    return hold


def test_write_ends_the_transaction_that_a_dead_server_left_in_its_way(editor, hold_head):
    go_on = hold_head()

    assert editor.write(A="1").revision == 1

    assert published() == {"A": "1"}
    with pytest.raises(OperationFailure, match="aborted"):
        go_on()


@pytest.mark.parametrize("owner_is", ["another program", "still at work"])
def test_transaction_that_is_not_ours_or_not_silent_is_left_alone(
    editor, hold_head, monkeypatch, owner_is
):
    monkeypatch.setattr(database, "CONFLICT_RETRY_SECONDS", 1.5)
    if owner_is == "another program":
        go_on = hold_head(appname="mongosh")
    else:
        go_on = hold_head()
        sleep = time.sleep
        writer = threading.current_thread()

        def sleep_while_it_works(seconds):
            if threading.current_thread() is writer:
                go_on()
            sleep(seconds)

        monkeypatch.setattr(time, "sleep", sleep_while_it_works)

    with pytest.raises(Unavailable, match="busy"):
        editor.write(A="1")

    assert go_on()["revision"] == 99


def test_server_that_wakes_to_find_its_transaction_ended_stores_nothing(editor, monkeypatch):
    monkeypatch.setattr(database, "OUTAGE_RETRY_SECONDS", 1)
    other = threading.Thread(target=editor.write, kwargs={"A": "newer"})

    def write_and_freeze():
        editor.write(A="stale")
        other.start()
        other.join()

    with pytest.raises(Unavailable, match="Nothing was changed"):
        database.transact(write_and_freeze)

    assert published() == {"A": "newer"}


def test_mongodb_that_withholds_the_commands_is_logged_and_waited_for(
    hold_head, mongod, caplog, cleanup
):
    go_on = hold_head()
    admin = cleanup.enter_context(mongod.client()).admin
    refuse = {"failCommands": ["killSessions"], "errorCode": 13}
    admin.command("configureFailPoint", "failCommand", mode="alwaysOn", data=refuse)
    cleanup.callback(admin.command, "configureFailPoint", "failCommand", mode="off")

    def refused():
        abandoned.end_transactions(connection.database.client)
        return "would not end abandoned transactions (code 13)" in caplog.text

    wait_until(refused)
    assert go_on()["revision"] == 99
