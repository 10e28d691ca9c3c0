import pytest

from envvars.models import Head, Revision
from envvars.writing import lifecycle
from tests.fixtures import SHOP
from tests.support.reports import take_reports


def behind(found):
    return {row["pid"]: row["why"] for row in found["behind"]}


def test_delivery_is_pending_until_every_instance_has_the_revision(report, write, delivery):
    report(1, 0), report(2, 0), write(), report(1, 1)
    found = delivery()
    assert (found["state"], found["expected"], found["applied"]) == ("pending", 2, 1)
    assert "web pid 2 (outdated)" in found["detail"]

    report(2, 5, restart_needed=["A"])
    found = delivery()
    assert (found["state"], found["applied"], found["behind"]) == ("delivered", 2, [])
    assert [(row["pid"], row["restart_needed"]) for row in found["restart_needed"]] == [(2, ["A"])]


def test_no_instances_is_not_success(write, delivery):
    write()
    assert delivery()["state"] == "no_instances"


def test_frozen_instance_cannot_expire_into_success(steady, report, write, delivery):
    report(1, 0, ago=100), write(ago=90), report(2, 1)
    assert behind(delivery()) == {1: "silent"}
    assert delivery("?expect=live")["state"] == "delivered"


def test_only_those_live_at_the_write_are_expected(steady, report, write, delivery):
    report(1, 0, ago=100)
    report(2, 0, ago=35, state="crashed")
    report(3, 0, ago=35, state="exited")
    write(ago=30)
    report(4, 0, age=10)
    report(5, 1)
    assert (delivery()["state"], delivery()["expected"]) == ("delivered", 1)


def test_late_report_does_not_move_the_start_past_the_write(steady, report, write, delivery):
    report(1, 0, ago=6, age=0), write(ago=5), report(1, 0, age=1)
    assert behind(delivery()) == {1: "outdated"}


def test_clean_exit_excuses_an_instance_and_a_crash_does_not(report, write, delivery):
    write(ago=1)
    report(1, 0, state="exited")
    assert delivery()["state"] == "no_instances"
    report(2, 0, state="crashed"), report(3, 1, state="crashed")
    assert behind(delivery()) == {2: "crashed", 3: "crashed"}


def test_instance_that_refused_a_changed_key_has_not_got_the_change(report, write, delivery):
    write(key="PATH")
    report(1, 1, refused=["PATH"]), report(2, 1, refused=["LD_PRELOAD"])
    found = delivery()
    assert behind(found) == {1: "refused"}
    assert [row["pid"] for row in found["refused"]] == [1]


def test_higher_revision_from_before_a_restore_does_not_count(report, write, delivery):
    write(), report(1, 9)
    Head.objects.update(epoch="renewed")
    assert behind(delivery()) == {1: "outdated"}
    report(1, 1, epoch="renewed")
    assert delivery()["state"] == "delivered"


@pytest.mark.parametrize(
    ("written_ago", "state"), [(50, "unknown"), (30, "unknown"), (5, "delivered")]
)
def test_emptied_redis_never_gives_success_for_a_write_that_it_may_have_forgotten_about(
    report, write, delivery, flush, heartbeat, written_ago, state
):
    report(1, 0, ago=60), report(2, 0, ago=60)
    flush(), heartbeat(40)
    write(written_ago), report(1, 1)
    assert delivery()["state"] == state


def test_instances_unheard_during_an_outage_are_still_expected(report, write, delivery, heartbeat):
    heartbeat(120, until=100)
    report(1, 0, ago=100), report(2, 0, ago=100)
    write(), report(1, 1)
    assert behind(delivery()) == {2: "silent"}
    report(2, 1)
    assert delivery()["state"] == "unknown", "a third may have started during the outage"


def test_revision_older_than_the_record_is_unknown(report, write, delivery):
    write(ago=7200), report(1, 1)
    assert delivery()["state"] == "unknown"
    assert delivery("?expect=live")["state"] == "delivered"


@pytest.mark.parametrize("wait", ["soon", "-1", "301", "nan"])
def test_bad_wait_is_refused_before_the_write(editor, wait):
    answer = editor.post(f"{SHOP}/changes/?wait={wait}", {"set": {"A": "1"}})
    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (400, "wait")
    assert editor.get(f"{SHOP}/revisions/1/delivery/").status_code == 404


def test_wait_on_a_group_is_refused_before_the_write(root):
    lifecycle.create(root.actor, "common", kind="group")
    answer = root.post("/api/v1/applications/common/changes/?wait=1", {"set": {"A": "1"}})
    assert (answer.status_code, Revision.objects.count()) == (400, 0)


def test_dry_run_waits_for_nothing(editor, report):
    report(1, 0)
    answer = editor.post(f"{SHOP}/changes/?wait=9", {"set": {"A": "1"}, "dry_run": True})
    assert answer.status_code == 200
    assert "delivery" not in answer.json()


def test_write_that_changes_nothing_judges_those_live_now(editor, steady, report, write):
    write(ago=7200), report(1, 1)
    answer = editor.put(f"{SHOP}/variables/A/?wait=9", {"value": "1"})
    assert answer.json()["delivery"]["state"] == "delivered"


def test_write_whose_delivery_cannot_be_known_is_no_success(editor, report, flush):
    report(1, 0, ago=1), flush()
    answer = editor.put(f"{SHOP}/variables/A/?wait=9", {"value": "1"})
    assert (answer.status_code, answer.json()["code"]) == (504, "delivery-unknown")
    assert answer.json()["revision"] == 1


def test_large_fleet_is_counted_whole_and_named_in_part(shop, instance, write, delivery):
    write()
    for first, revision in (0, 0), (400, 0), (800, 1):
        take_reports(shop, [instance(pid, revision) for pid in range(first, first + 400)])
    found = delivery()
    assert (found["expected"], found["applied"], len(behind(found))) == (1200, 400, 500)
    assert found["detail"].endswith("795 more.")
    assert (found["effects"]["pending"], len(found["not_in_use"])) == (800, 100)
