import sys

import pytest

from applications.errors import TooLarge
from applications.models import AuditEntry
from applications.mongo import database
from tests.support.environment import SITE_DATABASE
from tests.support.waiting import wait_until

WRITE_AT_EACH_LINE = """
import django
django.setup()
from applications.mongo import database
def write():
    database.collection("notes").insert_one({}, session=database.session())
while True:
    input()
    try:
        database.transact(write)
        print("outcome: stored")
    except Exception as error:
        print("outcome:", type(error).__name__)
"""


@pytest.mark.parametrize("excess", [1000, 1_000_000])
def test_a_row_past_mongodbs_limit_is_a_refusal(excess):
    def work():
        batch = database.Batch()
        batch.insert(AuditEntry(reason="x" * (2**24 + excess)))
        batch.send()

    with pytest.raises(TooLarge):
        database.transact(work)
    assert not AuditEntry.objects.exists()


def test_connection_from_before_mongodb_was_ready_works_afterwards(
    starting_mongo, site_environment, spawn
):
    environment = {**site_environment, "HYAC_MONGO_URL": starting_mongo.url(SITE_DATABASE)}
    writer = spawn(sys.executable, "-c", WRITE_AT_EACH_LINE, env=environment)

    def is_stored():
        writer.write_line("")
        return writer.wait_for("^outcome: (.*)")[1] == "stored"

    assert not is_stored()
    starting_mongo.set_up()
    wait_until(is_stored)
