"""The commands for groups, proposals, rollouts, schedules and webhooks."""

from envvars.models import Message
from hyac_cli.exits import Code
from tests.fixtures import published, snapshot


def test_a_group_is_made_attached_changed_and_detached(hyac):
    hyac("groups", "create", "shared")
    hyac("groups", "attach", "shared")

    assert "Affected applications: shop" in hyac("set", "A=1", "--app-id", "shared").out
    assert published() == {"A": "1"}
    assert "shared" in hyac("groups", "list").out
    assert hyac("groups", "attached").out.split()[-2:] == ["shared", "A"]
    assert "shop" in hyac("groups", "applications", "shared").out

    hyac("groups", "detach", "shared", "--dry-run")
    assert published() == {"A": "1"}
    hyac("groups", "detach", "shared")
    assert published() == {}


def test_a_proposal_is_listed_shown_and_approved_by_another_person(hyac, editor):
    hyac("proposals", "require")
    proposal = hyac("set", "A=hunter2", "--json", HYAC_TOKEN=editor.token).json["proposal"]

    assert proposal in hyac("proposals", "list").out
    assert "hunter2" not in hyac("proposals", "show", proposal).out
    assert "A=hunter2" in hyac("proposals", "show", proposal, "--reveal").out
    assert hyac("proposals", "approve", proposal, HYAC_TOKEN=editor.token).code == Code.NOT_ALLOWED
    assert hyac("proposals", "approve", proposal).out == "It is approved, as revision 1.\n"
    assert published() == {"A": "hunter2"}


def test_a_brief_value_in_a_protected_application_is_a_proposal(hyac):
    hyac("proposals", "require")

    assert "needs approval" in hyac("set", "A=1", "--for", "30m").out
    [proposal] = hyac("proposals", "list", "--json").json
    assert hyac("proposals", "reject", proposal["id"]).out == "It is withdrawn.\n"
    hyac("proposals", "lift", "--reason", "prototype")
    assert hyac("set", "A=2", "--json").json["revision"] == 1


def test_a_rollout_is_steered_and_waiting_fails_unless_it_is_promoted(hyac):
    started = hyac("rollouts", "start", "A=1", "--steps", "5%,50%", "--label", "zone=a", "--json")
    assert (started.json["steps"], snapshot().candidate.variables) == ([0, 5, 50], {"A": "1"})

    assert hyac("rollouts", "pause").out.startswith("Paused at step 1 of 3 (labelled).")
    assert hyac("rollouts", "status", "--wait", "--timeout", "0").code == Code.BEHIND
    hyac("rollouts", "abort")
    assert hyac("rollouts", "status", "--wait").code == Code.REFUSED

    hyac("rollouts", "start", "A=2")
    hyac("rollouts", "promote")
    assert (hyac("rollouts", "status", "--wait").code, published()) == (0, {"A": "2"})
    assert "Aborted" in hyac("rollouts", "list").out


def test_a_value_for_a_while_is_listed_and_ended_early(hyac):
    hyac("set", "LEVEL=info")
    schedule = hyac("set", "LEVEL=debug", "--for", "30m", "--json").json["schedule"]["id"]
    later = hyac("set", "B=1", "--at", "2h", "--json").json["schedule"]["id"]
    assert published() == {"LEVEL": "debug"}

    hyac("schedules", "end", schedule)
    hyac("schedules", "cancel", later)

    assert published() == {"LEVEL": "info"}
    rows = [line.split()[:2] for line in hyac("schedules", "list").out.splitlines()[1:]]
    assert rows == [[later, "cancelled"], [schedule, "done"]]


def test_a_value_for_a_while_is_kept_for_good(hyac):
    schedule = hyac("set", "LEVEL=debug", "--for", "30m", "--json").json["schedule"]["id"]

    assert hyac("schedules", "keep", schedule).out == "Kept for good by root.\n"

    assert hyac("schedules", "end", schedule).code != 0
    assert published() == {"LEVEL": "debug"}


def test_archiving_names_the_waiting_changes(hyac):
    hyac("set", "BRIEF=hunter2", "--for", "30m")
    hyac("set", "LATER=hunter2", "--at", "2h")

    run = hyac("applications", "archive", "shop", "--yes")

    brief, later = sorted(line for line in run.err.splitlines() if "Schedule" in line)
    assert ("BRIEF: " in brief, "returns even while" in brief) == (True, True)
    assert ("LATER: " in later, "It fails if" in later) == (True, True)
    assert (run.code, "hunter2" in run.err) == (0, False)


def test_a_webhook_takes_its_url_from_standard_input_and_keeps_a_log(hyac):
    added = hyac(
        "webhooks", "add", "--slack", "--name", "ops", stdin=b"https://hooks.test/secret\n"
    )
    webhook, *shown = hyac("webhooks", "list").out.split()[-4:]
    assert (added.out[:6], shown) == ("whsec_", ["hooks.test", "slack", "ops"])

    delivery = hyac("webhooks", "test", webhook, "--json").json["id"]
    Message.objects.update(state="failed", attempts=[{"status": 500, "error": "It answered 500."}])
    hyac("webhooks", "redeliver", webhook, delivery)

    assert "pending  It answered 500." in hyac("webhooks", "deliveries", webhook).out
    hyac("webhooks", "remove", webhook)
    assert hyac("webhooks", "list", "--json").json == []
