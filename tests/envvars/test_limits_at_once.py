from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from tests.envvars.schedules.making import schedule
from tests.fixtures import SHOP, Caller

WAYS = {
    "envvars.schedules.service.MAX_WAITING": lambda who: schedule(who, {"A": "1"}, in_minutes=5),
    "envvars.webhooks.service.MAX_WEBHOOKS": lambda who: who.post(
        f"{SHOP}/webhooks/", {"url": "https://hooks.test/"}
    ),
}


@pytest.mark.parametrize("limit", WAYS)
def test_a_limit_holds_when_many_add_at_once(owner, monkeypatch, limit):
    monkeypatch.setattr(limit, 2)
    together = Barrier(8)

    def add(caller):
        together.wait(60)
        return WAYS[limit](caller).status_code

    with ThreadPoolExecutor(8) as pool:
        statuses = sorted(pool.map(add, [Caller(owner.token) for _ in range(8)]))

    assert statuses == [201] * 2 + [409] * 6
