import json
import signal
import socket
import sys

import psutil
import pytest

from runtime_watcher.protocol.limits import MAX_REQUEST_BYTES
from runtime_watcher.supervisor.reporter import batches
from tests.runtime_watcher.support.watching import PROBE, PROMPTLY

FRAGILE = """
import os, time
while os.environ["GREETING"] != "fatal":
    time.sleep(0.01)
raise RuntimeError
"""
CHILD = "child = __import__('subprocess').Popen([sys.executable, '-c', {!r}])"


def test_report_describes_the_process_and_holds_no_value(scripted, probe):
    scripted.change({"NODE_OPTIONS": "--require evil", "PATH": "/nowhere", "HOME": "/allowed"})
    options = ["--label", "zone=a=b", "--allow-key", "HOME"]
    program = probe(scripted, *options, env={"HYAC_CONTAINER_ID": "pod-1"})

    scripted.wait_for_report(
        pid=program.program_pid,
        hostname=socket.gethostname(),
        container="pod-1",
        epoch="first",
        revision=2,
        labels={"zone": "a=b"},
        refused=["NODE_OPTIONS", "PATH"],
        mode="hot",
        source="gateway",
    )
    assert len(scripted.instances) == 1
    assert (program.get("HOME"), program.get("NODE_OPTIONS")) == ("/allowed", None)
    program.wait_for_log("refused NODE_OPTIONS.*--allow-key NODE_OPTIONS")
    assert "hello" not in json.dumps(scripted.reports) + "".join(program.stderr)

    program.stop()
    assert scripted.reports[-1]["state"] == "exited"


def test_stopped_process_is_reported_at_what_it_really_has(scripted, probe):
    program = probe(scripted)
    scripted.wait_for_report(revision=1)
    psutil.Process(program.program_pid).suspend()

    scripted.change({"GREETING": "changed"})
    scripted.offer({"GREETING": "candidate"})

    scripted.wait_for_report(offered_rollout="rollout-1", revision=1, rollout=None)


def test_process_that_stays_frozen_is_unhealthy_and_still_listed(scripted, run):
    hurried = (
        "from runtime_watcher import cli, protocol\n"
        "protocol.reports.EXPIRY_SECONDS, protocol.reports.REPORT_SECONDS = 1, 0.3\n"
        "cli.main()"
    )
    program = run(scripted, sys.executable, "-c", hurried, "--", *PROBE).ready()
    scripted.wait_for_report(healthy=None)
    process = psutil.Process(program.program_pid)

    process.suspend()
    scripted.wait_for_report(healthy=False, state="running")
    process.resume()
    scripted.wait_for_report(healthy=None)


def test_worker_that_is_terminated_has_exited_and_one_that_raises_has_crashed(scripted, probe):
    program = probe(scripted)
    for code, ending, state in [
        ("__import__('time').sleep(300)", lambda: program.ask("child.terminate()"), "exited"),
        (FRAGILE, lambda: scripted.change({"GREETING": "fatal"}), "crashed"),
    ]:
        program.ask(CHILD.format(code))
        pid = program.ask("child.pid")
        scripted.wait_for_report(pid=pid, state="running")
        ending()
        scripted.wait_for_report(pid=pid, state=state)

    program.ask(CHILD.format("__import__('time').sleep(300)"))
    pid = program.ask("child.pid")
    scripted.wait_for_report(pid=pid)
    psutil.Process(pid).send_signal(signal.SIGKILL)
    scripted.wait_for_report(pid=pid, state="crashed")


def test_delivery_goes_on_while_reports_fail_and_they_resume(scripted, probe):
    scripted.answers["reports"] = (503, {"detail": "Redis is away"})
    program = probe(scripted)
    program.wait_for_log("cannot report.*Redis is away")

    scripted.offer({"GREETING": "candidate"})
    scripted.variables["ADDED"], scripted.revision = "x", 2
    scripted.offer({"GREETING": "candidate"})
    program.wait_to_have("ADDED", "x")
    assert program.get("GREETING") == "hello"

    del scripted.answers["reports"]
    scripted.wait_for_report(revision=2, rollout="rollout-1")


def test_watcher_that_cannot_report_says_so_and_stays_on_stable(published, probe):
    published.offer({"GREETING": "candidate"})
    program = probe(published)

    program.wait_for_log("this watcher cannot report")
    assert program.get("GREETING") == "hello"


@pytest.mark.parametrize("source", ["gateway", "direct"])
def test_canary_follows_a_rollout_through_its_steps(scripted, published, probe, source):
    application = scripted if source == "gateway" else published
    application.offer({"GREETING": "first"}, share=0.0, labels={"zone": "a"})
    program = probe(application, "--source", source, "--label", "zone=a", env=scripted.environment)
    assert program.ask("AT_START") == "first"

    application.offer({"GREETING": "second"}, "rollout-2", share=0.0)
    program.wait_to_have("GREETING", "hello")
    application.offer({"GREETING": "second"}, "rollout-2", share=1.0)
    program.wait_to_have("GREETING", "second")
    scripted.wait_for_report(revision=1, rollout="rollout-2", source=source)

    application.change({"GREETING": "second"})
    scripted.wait_for_report(revision=2, rollout=None, offered_rollout=None)


@pytest.mark.parametrize("mode", ["hot", "restart"])
@pytest.mark.parametrize("when", ["running", "starting"])
def test_canary_that_crashes_reports_it_before_the_supervisor_exits(scripted, watch, mode, when):
    if when == "starting":
        scripted.offer({"GREETING": "fatal"})
    process = watch(scripted, "--on-change", mode, *PROMPTLY, "--", sys.executable, "-c", FRAGILE)
    if when == "running":
        scripted.wait_for_report(revision=1)
        scripted.offer({"GREETING": "fatal"})

    assert process.wait() == 1

    [report] = scripted.instances.values()
    assert (report["state"], report["offered_rollout"]) == ("crashed", "rollout-1")


def test_health_command_judges_each_change_with_its_variables(scripted, probe):
    verdict = "case $GREETING in bad) false;; slow) sleep 300;; esac"
    check = f'echo "$GREETING"; test -z "$HYAC_TOKEN" && {verdict}'
    timing = ["--health-interval", "0.1", "--health-timeout", "1", "--health-failures", "2"]
    program = probe(scripted, "--health-command", check, *timing)
    scripted.wait_for_report(healthy=True, health_pending=False)

    scripted.offer({"GREETING": "bad"})
    scripted.wait_for_report(rollout="rollout-1", healthy=False)
    scripted.change({"GREETING": "slow"})
    scripted.wait_for_report(revision=2, healthy=None, health_pending=True)
    program.wait_for_log("the health command took more than 1 s")
    scripted.change({"GREETING": "good"})
    scripted.wait_for_report(revision=3, healthy=True)

    assert not [r for r in scripted.reports if r["rollout"] and r["healthy"]]
    assert len(program.stdout) == 1


def test_batches_keep_within_the_servers_limits():
    many, large = [{"id": n} for n in range(1001)], [{"read": "x" * 600_000}] * 5

    assert [len(batch) for batch in batches(many)] == [500, 500, 1]
    assert [entry for batch in batches(large) for entry in batch] == large
    assert all(len(json.dumps(batch)) < MAX_REQUEST_BYTES for batch in batches(large))
