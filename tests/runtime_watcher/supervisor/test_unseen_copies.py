"""Copies that no agent sees being made: before Python starts, or before the agent has a turn."""

import json
import shlex
import sys

import psutil
import pytest

from runtime_watcher.supervisor.built_in import in_scripts
from tests.runtime_watcher.support.watching import PROBE, PROMPTLY

PYTHON = shlex.join(map(str, PROBE))


def script(path, *lines):
    path.write_text("\n".join(["#!/bin/sh", *lines]))
    path.chmod(0o755)
    return path


def test_key_that_an_entry_script_used_is_stale_though_python_never_reads_it(
    scripted, watch, tmp_path
):
    scripted.change({"PASSWORD": "first-secret", "TOKEN": "first-token", "UNUSED": "nothing"})
    inner = script(tmp_path / "inner", 'export URL="db://$PASSWORD@db"', f"exec {PYTHON} $TOKEN")
    entry = script(tmp_path / "entry", 'test "${WORKERS:-2}" -gt 0', str(inner))
    watch(scripted, "--", entry).ready()

    scripted.change({"UNUSED": "changed"})
    assert scripted.wait_for_effect("in_use")[0]["never_read"] == ["UNUSED"]
    scripted.change({"PASSWORD": "second-secret", "TOKEN": "second-token", "WORKERS": "4"})

    [report] = scripted.wait_for_effect("stale")
    places = {"PASSWORD": "$URL", "TOKEN": "its arguments", "WORKERS": f"{entry}:2"}
    assert report["read_at"] == places
    scripted.change({"PASSWORD": "first-secret", "TOKEN": "first-token"}, unset=["WORKERS"])
    scripted.wait_for_effect("in_use")


def test_key_that_a_launcher_read_before_its_exec_is_stale(scripted, watch):
    scripted.change({"CORES": "2", "UNUSED": "nothing"})
    launcher = (
        "import os, sys; os.environ.setdefault('OWN', 'x')\n"
        "os.environ['WORKERS'] = str(2 * int(os.environ['CORES']))\n"
        "os.execvp(sys.argv[1], sys.argv[1:])"
    )
    watch(scripted, "--", sys.executable, "-c", launcher, *PROBE).ready()

    scripted.change({"UNUSED": "changed"})
    scripted.wait_for_effect("in_use")
    scripted.change({"CORES": "4"})

    assert scripted.wait_for_effect("stale")[0]["read_at"] == {"CORES": "<string>:2"}


def test_going_back_does_not_reach_a_program_that_was_launched_with_a_change(scripted, watch):
    launcher = "import os; print('waiting'); input(); os.execlp('sh', 'sh', '-c', 'echo up; cat')"
    program = watch(scripted, "--", sys.executable, "-c", launcher)
    program.wait_for("^waiting")
    scripted.change({"MOOD": "calm"})
    scripted.wait_for_effect("in_use")
    program.write_line("")
    program.wait_for("^up")

    scripted.change(unset=["MOOD"])

    scripted.wait_for_report(offered_revision=3, effect_keys=["MOOD"])


def test_time_zone_that_a_shell_passed_on_is_stale(scripted, watch):
    scripted.change({"TZ": "UTC", "UNUSED": "nothing"})
    program = watch(scripted, "--", "sh", "-c", f"echo waiting; read line; exec {PYTHON}")
    program.wait_for("^waiting")
    scripted.change({"TZ": "JST-9", "UNUSED": "changed"})
    scripted.wait_for_report(offered_revision=3)

    program.write_line("")

    assert program.ready().ask("__import__('time').timezone") == 0
    scripted.wait_for_report(revision=3, effect="stale", read_at={"TZ": "C code"})


def test_auto_runs_the_entry_script_again(scripted, watch):
    entry = f'URL="db://$PASSWORD@db" exec {PYTHON}'
    program = watch(scripted, "--on-change=auto", *PROMPTLY, "--", "sh", "-c", entry).ready()
    scripted.wait_for_effect("in_use")

    scripted.change({"PASSWORD": "new"})
    scripted.wait_for_effect("in_use")

    assert program.get("URL") == "db://new@db"


@pytest.mark.parametrize(
    ("command", "text", "keys"),
    [
        (["{file}"], "#!/usr/bin/env bash\necho ${A:-1} $B", {"A", "B"}),
        (["tini", "--", "bash", "-e", "{file}"], "echo $A", {"A"}),
        (["{file}"], "#!/bin/sh\nenvsubst <in >out", {"SET"}),
        (["{file}"], "#!/usr/bin/python3\nprint('$A')", set()),
        (["python", "{file}", "$B"], "print('$A')", set()),
    ],
)
def test_only_shell_scripts_are_searched(tmp_path, command, text, keys):
    (tmp_path / "file").write_text(text)
    words = [word.format(file=tmp_path / "file") for word in command]

    assert in_scripts(words, {"SET": "1"}).keys() == keys


@pytest.mark.slow
def test_process_that_could_not_attach_at_its_start_may_have_read_anything(scripted, watch):
    program = watch(scripted, "--", "sh", "-c", f"echo waiting; read line; exec {PYTHON}")
    program.wait_for("^waiting")
    watcher = psutil.Process(program.pid)
    watcher.suspend()
    program.write_line("")
    program.ready()
    watcher.resume()
    scripted.wait_for_report(tracking=True)

    scripted.change({"GREETING": "changed"})

    report = scripted.wait_for_report(revision=2)
    assert (report["effect"], report["never_read"]) == ("unknown", [])


def test_child_that_a_slow_parent_starts_with_the_old_value_is_noticed(scripted, probe):
    program = probe(scripted)
    scripted.wait_for_effect("in_use")
    # A call through PyDLL keeps the GIL, so the agent has no turn until the child has started.
    program.ask("import ctypes; c = ctypes.PyDLL(None); sys.setswitchinterval(600)")
    busy = "c.write(1, b'busy\\n', 5), c.getchar(), c.system(b'sleep 600 &')"
    program.write_line(json.dumps(busy))
    program.wait_for("^busy")
    scripted.offer({"MOOD": "calm"})
    scripted.wait_for_report(offered_rollout="rollout-1")

    program.write_line("")

    report = scripted.wait_for_report(rollout="rollout-1", effect="unknown")
    assert "(sleep) does not follow" in report["effect_cause"]
