import json
import time
from dataclasses import asdict
from datetime import timedelta

import pytest
from django.utils import timezone

from applications.errors import Conflict
from envvars.fleet import instances, store
from envvars.writing import lifecycle
from tests.fixtures import SHOP
from tests.support.reports import take_reports

pytestmark = pytest.mark.usefixtures("steady")


def send(caller, *reports):
    body = json.dumps({"version": 1, "instances": reports, "from_the_future": 1})
    return caller.post(f"{SHOP}/reports/", body, content_type="application/json")


def test_report_shows_among_the_instances(editor, viewer, app_token, instance):
    editor.write(A="1")
    first = asdict(instance(7, 1, labels={"zone": "a"}, restart_needed=["A"], read=["A"]))
    second = asdict(instance(8, 0)) | {"from_the_future": True}
    assert send(app_token("read"), second, first).status_code == 204

    listed = viewer.get(f"{SHOP}/instances/").json()
    assert (listed["state"], listed["revision"], listed["next"]) == ("known", 1, None)
    assert first.items() <= listed["results"][0].items()
    assert [(row["pid"], row["current"]) for row in listed["results"]] == [(7, True), (8, False)]


def test_only_one_who_may_see_the_values_may_report(viewer, stranger, instance):
    assert send(viewer, asdict(instance(1, 0))).status_code == 403
    assert send(stranger, asdict(instance(1, 0))).status_code == 404


@pytest.mark.parametrize(
    ("field", "value"),
    [("pid", "x"), ("revision", 2**40), ("state", "dozing"), ("read", [1]), ("age", "nan")],
)
def test_malformed_report_is_refused_whole_and_names_the_field(editor, instance, field, value):
    answer = send(editor, asdict(instance(1, 0)), asdict(instance(2, 0)) | {field: value})
    assert answer.status_code == 400
    assert answer.json()["errors"][0]["field"].endswith(field)
    assert editor.get(f"{SHOP}/instances/").json()["results"] == []


def test_odd_and_long_texts_are_mended(editor, instance):
    labels = {f"label{number}": "\udcff" + "x" * 999 for number in range(99)}
    odd = instance(1, 0, hostname="a\0\udcff", labels=labels, read=["K" * 300] * 2001)
    assert send(editor, asdict(odd)).status_code == 204
    [row] = editor.get(f"{SHOP}/instances/").json()["results"]
    assert row["hostname"] == "a??"
    assert (len(row["labels"]), row["labels"]["label0"]) == (64, "?" + "x" * 254)
    assert row["read"] == ["K" * 255] * 2000


def test_too_many_instances_are_refused_and_known_ones_go_on(editor, instance, monkeypatch):
    assert send(editor, *[asdict(instance(1, 0))] * 501).status_code == 400
    monkeypatch.setattr(store, "MAX_INSTANCES", 1)
    statuses = [send(editor, asdict(instance(pid, 0))).status_code for pid in (1, 2, 1)]
    assert statuses == [204, 409, 204]


def test_oldest_exits_make_room_and_a_crowd_is_never_taken_for_the_whole(
    shop, instance, report, write, delivery, monkeypatch
):
    monkeypatch.setattr(store, "MAX_INSTANCES", 3)
    report(1, 0, ago=2, state="exited"), report(2, 0, ago=3, state="exited"), report(3, 0)
    report(4, 0)
    assert [each.pid for each in instances.recent(shop).instances] == [1, 3, 4]

    write(), report(5, 1), report(4, 1)
    with pytest.raises(Conflict):
        take_reports(shop, [instance(3, 1), instance(6, 0)])
    assert {each.revision for each in instances.live(shop).instances} == {1}
    assert delivery()["state"] == "unknown"


def test_silent_instance_leaves_the_pages_and_returns_with_its_next_report(shop, report, instance):
    long_ago = timezone.now() - timedelta(seconds=30)
    take_reports(shop, [instance(pid, 0) for pid in range(300)], long_ago)
    report(299, 0)
    assert [each.pid for each in instances.live(shop, most=1).instances] == [299]
    report(7, 0)
    assert [each.pid for each in instances.live(shop).instances] == [7, 299]


def test_instances_come_in_pages(editor, instance):
    send(editor, *[asdict(instance(pid, 0)) for pid in (10, 9, 100)])
    first = editor.get(f"{SHOP}/instances/?limit=2").json()
    second = editor.get(first["next"]).json()
    assert [row["pid"] for row in first["results"] + second["results"]] == [9, 10, 100]


def test_ended_and_silent_instances_are_recent_but_not_live(shop, report):
    report(1, 0)
    report(2, 0, state="exited")
    report(3, 0, state="crashed")
    report(4, 0, ago=30)
    assert [each.pid for each in instances.live(shop).instances] == [1]
    recent = instances.recent(shop)
    silent = [each.is_silent(recent.read_at) for each in recent.instances]
    assert silent == [False, False, False, True]


def test_old_instances_are_erased(shop, report, fleet_redis):
    report(1, 0, ago=3700)
    report(2, 0, ago=400, state="exited")
    report(3, 0, ago=400, state="crashed")
    report(4, 0)
    assert sorted(fleet_redis.hkeys(f"hyac:fleet:v2:{shop.pk}:rows")) == [b"i3", b"i4"]
    assert len(fleet_redis.keys(f"*{shop.pk}:heard:*")) == 2
    assert all(fleet_redis.ttl(key) > 0 for key in fleet_redis.keys(f"*{shop.pk}*"))


def test_application_that_resumes_as_its_record_is_about_to_expire_keeps_no_old_rows(
    shop, instance, report, fleet_redis
):
    long_ago = timezone.now() - timedelta(minutes=115)
    take_reports(shop, [instance(pid, 0) for pid in range(300)], long_ago)
    keys = fleet_redis.keys(f"*{shop.pk}*")
    for key in keys:
        fleet_redis.expire(key, 300)
    report(1000, 1)
    # Five minutes later.
    for key in keys:
        if fleet_redis.ttl(key) <= 300:
            fleet_redis.delete(key)
    for _ in range(10):
        report(1000, 1)
    assert fleet_redis.hkeys(f"hyac:fleet:v2:{shop.pk}:rows") == [b"i1000"]


def test_new_application_with_an_old_id_has_no_instances(root, shop, report):
    report(1, 0)
    lifecycle.delete(root.actor, "shop")
    assert instances.live(lifecycle.create(root.actor, "shop")).instances == []


def test_many_applications_are_read_together(root, shop, report):
    report(1, 0, read=["A"], restart_needed=["A"])
    report(2, 1)
    fleets = instances.live_many([lifecycle.create(root.actor, "blog"), shop])
    assert fleets["blog"].instances == []
    assert [each.read for each in fleets["shop"].instances] == [["A"], []]


@pytest.mark.parametrize("fault", ["cut", "freeze"])
def test_without_redis_writes_work_and_instances_are_unknown(editor, instance, redis_proxy, fault):
    assert send(editor, asdict(instance(1, 0))).status_code == 204
    getattr(redis_proxy, fault)()
    assert editor.post(f"{SHOP}/changes/", {"set": {"A": "1"}}).status_code == 200
    assert editor.get(f"{SHOP}/instances/").json()["state"] == "unknown"
    assert editor.get(f"{SHOP}/revisions/1/delivery/").json()["state"] == "unknown"
    assert send(editor, asdict(instance(1, 1))).json()["code"] == "fleet-unavailable"

    redis_proxy.resume()
    assert send(editor, asdict(instance(1, 1))).status_code == 204


def test_emptied_redis_is_unknown_until_all_could_report_again(editor, report, flush, heartbeat):
    report(1, 0, ago=60)
    flush()
    assert editor.get(f"{SHOP}/instances/").json()["state"] == "unknown"
    heartbeat(8)
    assert editor.get(f"{SHOP}/instances/").json()["state"] == "known"


def test_beside_a_server_of_the_first_release_neither_vouches_for_its_part(
    shop, report, write, delivery, fleet_redis
):
    def released_server_beats(ago):
        fleet_redis.hset("hyac:fleet:v1:memory", "pulse", int(1000 * (time.time() - ago)))

    report(1, 0, ago=60), write(ago=1), released_server_beats(0), report(1, 1)
    assert delivery()["state"] == "unknown"
    assert int(fleet_redis.hget("hyac:fleet:v1:memory", "began")) / 1000 > time.time() - 60

    released_server_beats(55)
    assert delivery()["state"] == "delivered"
