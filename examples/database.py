"""Connects once at its start, as most programs do, and says each second who it is logged in as."""

import os
import time

from pymongo import MongoClient

database = MongoClient(os.environ["DATABASE_URL"]).get_database()

while True:
    visits = database.visits.find_one_and_update(
        {}, {"$inc": {"count": 1}}, upsert=True, return_document=True
    )
    [login] = database.command("connectionStatus")["authInfo"]["authenticatedUsers"]
    print(f"Visit {visits['count']}, as {login['user']}", flush=True)
    time.sleep(1)
