"""The watcher's short reports, against the store and a real server."""

import json
import random
from dataclasses import asdict, replace

import pytest

from applications import tokens
from envvars.fleet import instances, reporting, updates
from runtime_watcher.protocol.briefs import Briefer
from tests.fixtures import SHOP
from tests.support.api import Api
from tests.support.waiting import wait_until

REPORTS = "applications/shop/reports/"


def tell(briefer, reports, post):
    """As the watcher does. Returns the bodies that it took."""
    bodies = []
    while True:
        brief = briefer.brief([asdict(each) for each in reports])
        bodies.append(brief.body)
        if briefer.is_taken(brief, post(json.loads(json.dumps(brief.body)))):
            return bodies


@pytest.fixture
def post(shop, steady):
    return lambda body: reporting.take(shop, updates.read(body))


def test_report_is_as_long_as_its_news_however_many_keys_there_are(instance, post):
    keys, briefer = [f"VARIABLE_{number}" for number in range(2000)], Briefer()

    def size(revision):
        workers = [instance(pid, revision, tracking=True, never_read=keys) for pid in range(8)]
        [body] = tell(briefer, workers, post)
        return len(json.dumps(body))

    assert size(0) > 200_000
    assert size(0) < size(1) < 300


def test_store_holds_the_last_word_whatever_is_lost_late_or_sent_to_an_old_server(
    shop, instance, post, flush, fleet_redis
):
    chance, briefer, late = random.Random(17), Briefer(), []
    fleet = [instance(pid, 0) for pid in range(6)]
    changes = {
        "revision": [0, 1, 2],
        "effect": ["in_use", "stale", "unknown"],
        "read": [[], ["A"], ["A", "B"]],
        "hostname": ["web", "wéb 2"],
        "state": ["running", "running", "exited", "crashed"],
    }
    mishaps = [post, late.append, lambda _: flush(), lambda _: late and post(late.pop(0))]
    for _ in range(150):
        name = chance.choice(list(changes))
        change = {name: chance.choice(changes[name])}
        fleet = [replace(each, **change) if chance.random() < 0.5 else each for each in fleet]
        if chance.random() < 0.4:
            chance.choice(mishaps)(briefer.brief([asdict(each) for each in fleet]).body)
        if chance.random() < 0.1:
            assert tell(briefer, fleet, lambda _: None)[-1]["known"] == []
        assert len(tell(briefer, fleet, post)) <= 2

        [census] = instances.count([shop])
        held = instances.first_of(shop, census.cohorts, 100, reads=True)
        assert {each.id: [getattr(each, name) for name in changes] for each in held} == {
            each.id: [getattr(each, name) for name in changes] for each in fleet
        }
        running = {each.id for each in fleet if each.state == "running"}
        assert {each.id for each in instances.live(shop).instances} == running
        reads = {tuple(each.read) for each in fleet}
        assert fleet_redis.hlen(f"hyac:fleet:v2:{shop.pk}:reads") == len(reads)


@pytest.mark.parametrize(
    ("known", "field"),
    [
        ({"ids": [], "receipt": "r"}, "known.0.ids"),
        ({"ids": ["i"], "receipt": ""}, "known.0.receipt"),
        ({"ids": ["i"], "receipt": "r", "standing": {"epoch": "e"}}, "known.0.standing.revision"),
        ({"ids": ["i"], "receipt": "r", "reads": []}, "known.0.reads"),
        ({"ids": ["i"] * 501, "receipt": "r"}, "known"),
    ],
)
def test_malformed_brief_is_refused_and_names_the_field(editor, known, field):
    answer = editor.post(f"{SHOP}/reports/", {"instances": [], "known": [known]})
    assert (answer.status_code, answer.json()["errors"][0]["field"]) == (400, field)


def test_server_answers_a_run_of_reports_alike_and_stops_for_a_revoked_token(
    server, root, app_token, viewer, report, instance
):
    reader, briefer = app_token("read"), Briefer()
    api = Api(server.url, reader.token)
    report(1, 0)
    for revision in range(4):
        tell(briefer, [instance(1, revision)], lambda body: api.call("POST", REPORTS, body))
        assert [each["revision"] for each in api.instances("shop")] == [revision]

    good, bad = {"instances": [asdict(instance(1, 0))]}, {"instances": [{"id": "i"}]}
    assert [api.http.post(REPORTS, json=body).status_code for body in (good, bad)] == [204, 400]
    other = Api(server.url, viewer.token)
    assert [other.http.post(REPORTS, json=good).status_code for _ in range(2)] == [403, 403]
    tokens.revoke(root.actor, "shop", reader.actor.token_id)
    wait_until(lambda: api.http.post(REPORTS, json=good).status_code == 401)
