import pytest

from envvars.fleet.proof import use_of
from tests.fixtures import SHOP

STALE = {"effect": "stale", "stale": ["A"], "effect_keys": ["A"], "read_at": {"A": "settings.py:7"}}


def standing(found):
    return found["effect"], found["effect_final"]


def test_effect_is_listed_and_is_unknown_unless_the_watcher_says_a_word_that_we_know(
    editor, instance
):
    released = {"id": "old", "container": "c", "hostname": "web", "pid": 1, "epoch": "e"}
    reports = [
        {**released, "revision": 0},
        vars(instance(2, 0, effect="splendid")),
        vars(instance(3, 0, offered_revision=1, **STALE)),
    ]
    assert editor.post(f"{SHOP}/reports/", {"instances": reports}).status_code == 204

    rows = editor.get(f"{SHOP}/instances/").json()["results"]

    assert [(row["effect"], row["stale"]) for row in rows[:2]] == [("unknown", [])] * 2
    assert rows[2].items() >= {**STALE, "offered_revision": 1}.items()


@pytest.mark.parametrize(
    ("revision", "fields", "effect", "final"),
    [
        (1, {"effect": "in_use"}, "in_use", True),
        (0, {"effect": "in_use"}, "pending", False),
        (0, {"effect": "in_use", "offered_revision": 1}, "pending", False),
        (0, {"effect": "failed"}, "pending", False),
        (0, {"effect": "failed", "offered_revision": 1}, "failed", True),
        (1, {"effect": "in_use", "epoch": "earlier"}, "pending", False),
        (1, {"effect": "in_use", "refused": ["A"]}, "stale", True),
        (1, {"effect": "in_use", "state": "crashed"}, "failed", True),
        (1, {"effect": "pending"}, "pending", False),
        (1, STALE, "stale", True),
        (1, {"effect": "stale", "effect_keys": ["OTHER"]}, "stale", True),
        (1, {"effect": "stale"}, "stale", True),
        (1, {}, "unknown", True),
    ],
)
def test_delivery_has_its_worst_instances_effect(
    report, write, delivery, revision, fields, effect, final
):
    write(), report(1, 1, effect="in_use"), report(2, revision, **fields)
    assert standing(delivery()) == (effect, final)


@pytest.mark.parametrize("trouble", [STALE, {"effect": "in_use", "refused": ["A"]}])
def test_later_revision_does_not_hide_an_earlier_key_from_a_check_or_a_retry(
    editor, steady, report, trouble
):
    editor.write(A="1"), editor.write(OTHER="1"), report(1, 2, **trouble)

    check = editor.get(f"{SHOP}/revisions/2/delivery/?expect=running").json()
    retry = editor.put(f"{SHOP}/variables/A/?wait=1&until=in_use", {"value": "1"})

    assert (check["state"], check["effect"], retry.status_code) == ("delivered", "stale", 504)


@pytest.mark.parametrize("who", ["write", "live", "running"])
@pytest.mark.parametrize(
    ("silent", "written", "effect"), [(60, 0, "unknown"), (400, 395, "unknown"), (400, 0, "in_use")]
)
def test_instance_that_was_cut_off_is_in_the_way_and_later_still_mentioned(
    heartbeat, report, write, delivery, who, silent, written, effect
):
    heartbeat(440, silent), report(1, 0, ago=silent, effect="in_use"), heartbeat(silent)
    write(ago=written), report(2, 1, effect="in_use")

    found = delivery(f"?expect={who}")

    said = "1 more fell silent" if effect == "in_use" else "web pid 1 (unknown: it has stopped"
    assert (found["effect"], said in found["effect_detail"]) == (effect, True)


def test_replacement_is_followed_to_its_new_generation(report, write, delivery):
    report(1, 0, effect="in_use"), write(ago=1)
    report(1, 0, state="exited"), report(2, 1, age=0, effect="pending")
    found = delivery()
    assert (found["state"], found["expected"]) == ("delivered", 1)
    assert standing(found) == ("pending", False)

    report(2, 1, effect="in_use")
    assert standing(delivery()) == ("in_use", True)


def test_replacement_that_started_with_an_earlier_revision_is_behind(report, write, delivery):
    write(ago=1), report(1, 0, state="exited"), report(2, 0, age=0, effect="in_use")
    assert (delivery()["state"], delivery()["effect"]) == ("pending", "pending")


def test_write_answers_at_once_that_a_stale_key_is_not_in_use(editor, report):
    report(1, 1, **STALE)
    answer = editor.put(f"{SHOP}/variables/A/?wait=300&until=in_use", {"value": "1"})
    problem = answer.json()
    assert (answer.status_code, problem["code"], problem["revision"]) == (504, "not-in-use", 1)
    [finding] = problem["delivery"]["not_in_use"]
    assert (finding["read_at"], "auto" in finding["advice"]) == (STALE["read_at"], True)
    assert editor.put(f"{SHOP}/variables/A/?wait=300", {"value": "1"}).status_code == 200


@pytest.mark.parametrize("query", ["until=in_use", "wait=1&until=used"])
def test_bad_until_is_refused_before_the_write(editor, query):
    assert editor.put(f"{SHOP}/variables/A/?{query}", {"value": "1"}).status_code == 400
    assert editor.get(f"{SHOP}/revisions/1/delivery/").status_code == 404


@pytest.mark.parametrize("age", [0, 90, 7200])
def test_no_instance_or_a_silent_one_is_no_proof(shop, steady, report, write, age):
    write(ago=age)
    assert not use_of(shop, ["A"]).proven

    report(1, 0, ago=60, effect="in_use"), report(2, 1, effect="in_use")
    use = use_of(shop, ["A"])
    assert (use.proven, use.final, "web pid 1" in use.detail) == (False, False, True)

    report(1, 0, state="crashed")
    assert use_of(shop, ["A"]).proven


@pytest.mark.parametrize("age", [90, 7200])
def test_emptied_record_is_no_proof(shop, steady, report, write, flush, heartbeat, age):
    report(1, 0, ago=100), write(ago=age), flush(), report(2, 1, effect="in_use")
    assert use_of(shop, ["A"]).effect == "unknown"

    flush(), heartbeat(25), report(2, 1, effect="in_use")
    assert use_of(shop, ["A"]).proven


def test_proof_of_a_key_takes_in_its_templates_and_no_other_key(shop, steady, editor, report):
    editor.write(A="1")
    editor.put(f"{SHOP}/variables/URL/", {"value": "db://${A}", "template": True})
    editor.write(OTHER="1")

    report(1, 1, effect="stale", effect_keys=["OTHER"])
    assert use_of(shop, ["A"]).proven
    report(1, 3, effect="stale", effect_keys=["OTHER"], health_pending=True)
    assert use_of(shop, ["A"]).effect == "pending"
    report(1, 3, effect="stale", effect_keys=["URL"])
    assert use_of(shop, ["A"]).effect == "stale"

    editor.delete(f"{SHOP}/variables/URL/")
    report(1, 3, effect="in_use")
    assert use_of(shop, ["A"]).effect == "pending"
    report(1, 4, effect="stale", effect_keys=["URL"])
    assert use_of(shop, ["A"]).effect == "stale"
