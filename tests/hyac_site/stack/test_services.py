import sys

import psutil
import pymongo
import pytest
import redis

from hyac_site.stack import StackError
from hyac_site.stack.child import Child
from hyac_site.stack.mongo import Mongo
from hyac_site.stack.ports import free_port
from tests.support.processes import is_alive
from tests.support.waiting import wait_until


def test_mongo_needs_its_password_and_keeps_its_data_on_another_port(start_mongo, cleanup):
    first = start_mongo(password="p@ss/word")
    with first.client() as client:
        client.shop.orders.insert_one({"_id": 1})
    with (
        pymongo.MongoClient(first.address, directConnection=True) as anonymous,
        pytest.raises(pymongo.errors.OperationFailure, match="requires authentication"),
    ):
        anonymous.shop.orders.find_one()
    first.stop()

    moved = Mongo(first.folder, free_port(), password="p@ss/word")
    cleanup.callback(moved.kill)
    moved.start()
    with moved.client() as client:
        client.shop.orders.insert_one({"_id": 2})
        assert client.shop.orders.distinct("_id") == [1, 2]
    moved.stop()

    stranger = Mongo(first.folder, moved.port, password="another")
    cleanup.callback(stranger.kill)
    with pytest.raises(StackError, match="made with another password"):
        stranger.start()


def test_redis_needs_its_password(start_redis):
    server = start_redis(password="sesame")
    assert server.client().ping()
    with pytest.raises(redis.AuthenticationError):
        redis.Redis(port=server.port, retry=None).ping()


def test_child_that_exits_is_reported_with_the_end_of_its_log(tmp_path, cleanup):
    child = Child("Toaster", ["sh", "-c", "echo no bread; exit 3"], tmp_path / "log")
    cleanup.callback(child.kill)
    child.spawn()
    with pytest.raises(StackError, match=r"(?s)Toaster exited with 3.*no bread"):
        child.wait_for(lambda: False)


def test_child_and_its_own_children_end_when_the_parent_is_killed(tmp_path, spawn):
    program = """
import pathlib, sys
from hyac_site.stack.child import Child
child = Child("sleeper", ["sh", "-c", "sleep 300 & wait"], pathlib.Path(sys.argv[1]))
child.spawn()
print("pid", child.pid)
input()
"""
    parent = spawn(sys.executable, "-c", program, tmp_path / "log")
    shell = psutil.Process(int(parent.wait_for(r"pid (\d+)")[1]))
    family = [shell, *wait_until(shell.children)]
    parent.popen.kill()
    wait_until(lambda: not any(map(is_alive, family)))
