"""The Python examples in the manual, run as they are written."""

import re
import sys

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


def test_log_level_follows(scripted, run):
    program = run(scripted, *PROBE).ready()
    program.ask(example("recipes.md", -1))

    scripted.change({"LOG_LEVEL": "debug"})

    program.wait_to_answer("logging.getLogger().level", 10)
