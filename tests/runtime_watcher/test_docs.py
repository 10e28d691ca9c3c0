"""The Python examples in the manual, run as they are written."""

import re
import sys

import pytest

from tests.runtime_watcher.support.watching import PROBE
from tests.support.processes import ROOT


def example(page, index):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[index]


def test_example_application_shows_each_change_under_one_pid(scripted, watch):
    process = watch(scripted, "--", sys.executable, "examples/app.py")
    pid = process.wait_for(r"pid (\d+): GREETING is hello")[1]

    scripted.change({"GREETING": "bonjour"})

    process.wait_for(f"pid {pid}: GREETING is bonjour")


def test_library_examples_store_their_values(scripted, run):
    for index, stored in enumerate(["42", "43"]):
        process = run(scripted, sys.executable, "-c", example("library.md", index))

        assert process.wait() == 0, process.output
        assert scripted.variables["BATCH_SIZE"] == stored


@pytest.mark.slow
def test_pool_is_swapped_on_a_good_password_and_kept_on_a_bad_one(scripted, probe, start_mongo):
    mongo = start_mongo(password="root-password")
    with mongo.client() as client:
        for user in ("blue", "green"):
            client.admin.command("createUser", user, pwd=f"{user}-password", roles=["read"])
    url = f"mongodb://{mongo.address}/?directConnection=true"
    scripted.change({"DB_URL": url, "DB_USER": "blue", "DB_PASSWORD": "blue-password"})
    program = probe(scripted)
    assert program.ask(example("recipes.md", 0)) is None
    who = "pool.admin.command('connectionStatus')['authInfo']['authenticatedUsers'][0]['user']"

    scripted.change({"DB_USER": "green", "DB_PASSWORD": "mistyped"})
    scripted.wait_for_report(callback_failures=["swap: OperationFailure"])
    assert program.ask(who) == "blue"

    scripted.change({"DB_PASSWORD": "green-password"})
    program.wait_to_answer(who, "green")
    scripted.wait_for_report(revision=4, callback_failures=[], restart_needed=[])


def test_log_level_follows(scripted, run):
    program = run(scripted, *PROBE).ready()
    program.ask(example("recipes.md", 1))

    scripted.change({"LOG_LEVEL": "debug"})

    program.wait_to_answer("logging.getLogger().level", 10)
