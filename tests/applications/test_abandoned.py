import threading
import time
from contextlib import nullcontext
from functools import partial

import pytest
from bson import ObjectId
from django.db import connection
from pymongo import MongoClient
from pymongo.errors import OperationFailure

from applications.errors import Unavailable
from applications.models import Token, User
from applications.mongo import abandoned, database
from envvars.backup import fence
from envvars.models import Head
from tests.fixtures import published
from tests.support.waiting import wait_until


@pytest.fixture(autouse=True)
def _short_silence(monkeypatch):
    monkeypatch.setattr(abandoned, "SUSPECT_SECONDS", 0.1)
    monkeypatch.setattr(abandoned, "SILENCE_SECONDS", 1)


@pytest.fixture
def hold(cleanup):
    """Writes a row in another client's transaction, and returns a way to go on with that."""

    def hold_row(model, pk, **options):
        client = cleanup.enter_context(MongoClient(**connection.get_connection_params() | options))
        session = cleanup.enter_context(client.start_session())
        session.start_transaction()
        rows = client[connection.database.name][model._meta.db_table]
        done = rows.update_one({"_id": pk}, {"$set": {"revision": 99}}, session=session)
        assert done.modified_count
        return lambda: rows.find_one({"_id": pk}, session=session)

    return hold_row


@pytest.fixture
def hold_head(shop, hold):
    return partial(hold, Head, shop.pk)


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


def test_login_and_first_use_of_a_token_get_past_one(root, hold, client):
    hold(User, root.user.pk.hex)
    Token.objects.update(last_used_at=None)
    hold(Token, ObjectId(root.actor.token_id))

    client.force_login(root.user, "django.contrib.auth.backends.ModelBackend")

    assert root.get("/api/v1/applications/").status_code == 200
    assert User.objects.get().last_login
    assert Token.objects.get().last_used_at


def test_restore_gets_past_one(hold_head, cleanup):
    hold_head()
    cleanup.callback(fence.take_down)

    fence.put_up()

    assert fence.is_up()


@pytest.mark.parametrize("late", [False, True])
def test_live_writer_whose_transaction_was_ended_tries_again_unless_it_is_late(
    editor, monkeypatch, late
):
    other = threading.Thread(target=editor.write, kwargs={"B": "1"})

    def write_and_freeze():
        editor.write(A="1")
        if not other.ident:
            other.start()
            other.join()
            monkeypatch.setattr(database, "CONFLICT_RETRY_SECONDS", 0.1 if late else 600)

    with pytest.raises(Unavailable, match="Nothing was changed") if late else nullcontext():
        database.transact(write_and_freeze)

    assert published() == ({"B": "1"} if late else {"A": "1", "B": "1"})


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
