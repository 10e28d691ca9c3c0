from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest

from envvars.models import Revision
from tests.support.api import Api
from tests.support.waiting import wait_until

SHOP = "applications/shop"


@pytest.fixture
def api(server, editor):
    return Api(server.url, editor.token)


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("POST", "changes/", {"set": {"A": "2"}}),
        ("PUT", "variables/A/", {"value": "2"}),
        ("DELETE", "variables/A/", None),
    ],
)
def test_write_answers_once_the_instance_has_reported(api, editor, report, method, path, body):
    editor.write(A="1"), report(1, 1)
    with ThreadPoolExecutor() as threads:
        answer = threads.submit(api.call, method, f"{SHOP}/{path}?wait=50", body)
        wait_until(Revision.objects.filter(number=2).exists)
        assert not answer.done()
        report(1, 2)
        outcome = answer.result()
    assert (outcome["revision"], outcome["delivery"]["state"]) == (2, "delivered")


def test_time_out_gives_the_stored_revision_and_names_those_behind(api, report):
    report(4242, 0)
    answer = api.http.post(f"{SHOP}/changes/?wait=0.2", json={"set": {"A": "1"}})
    problem = answer.json()
    assert (answer.status_code, problem["code"]) == (504, "delivery-pending")
    assert answer.headers["Content-Type"] == "application/problem+json"
    assert answer.headers["Cache-Control"] == "no-store"
    assert (problem["revision"], problem["delivery"]["behind"][0]["pid"]) == (1, 4242)
    assert "web pid 4242" in problem["detail"]


def test_more_waiters_than_threads_leave_room_for_other_requests(api, report, instance):
    report(1, 0)
    with ThreadPoolExecutor(50) as threads:
        answers = [
            threads.submit(api.call, "PUT", f"{SHOP}/variables/K{n}/?wait=55", {"value": "1"})
            for n in range(50)
        ]
        wait_until(Revision.objects.filter(number=50).exists)
        assert not any(answer.done() for answer in answers)
        api.call("POST", f"{SHOP}/reports/", {"instances": [asdict(instance(1, 50))]})
        assert {answer.result()["delivery"]["state"] for answer in answers} == {"delivered"}
