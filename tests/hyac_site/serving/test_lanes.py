import asyncio
from contextlib import AsyncExitStack

import pytest

from hyac_site.serving.lanes import Lanes

API = "/api/v1/applications"


@pytest.mark.parametrize(
    ("path", "apart"),
    [
        (f"{API}/shop/stream/", True),
        (f"{API}/shop/reports/", True),
        (f"{API}/stream/", False),
        (f"{API}/shop/variables/stream/", False),
        ("/admin/applications/reports/", False),
        ("/no/such/stream/", False),
    ],
)
def test_a_watchers_request_is_known_by_its_route_and_not_by_a_name(path, apart):
    async def is_apart(lanes):
        async with lanes.enter("GET", path) as lane:
            return lane is not lanes.general

    assert asyncio.run(is_apart(Lanes())) == apart


def test_a_hundred_writers_of_one_application_leave_threads_for_everything_else():
    async def scenario(lanes):
        async with AsyncExitStack() as held:

            async def request(method, path):
                await held.enter_async_context(lanes.enter(method, f"{API}/{path}/"))

            crowd = [asyncio.create_task(request("POST", "shop/changes")) for _ in range(100)]
            others = request("POST", "blog/changes"), request("GET", "shop/variables")
            await asyncio.wait_for(asyncio.gather(*others), 60)
            return sum(not task.cancel() for task in crowd)

    assert asyncio.run(scenario(Lanes())) == 6
