"""The whole product, by `hyac`. benchmarks/rotations.py does twenty, with three containers."""

from tests.support.rotated_sites import RotatedSites
from tests.support.waiting import wait_until


def test_django_site_loses_no_request_and_a_hot_container_is_waited_for(stack, postgres, cleanup):
    sites = RotatedSites(stack, postgres, 1, cleanup)
    steps = sites.rotate().stderr
    assert all(step in steps for step in ("Set the password", "Published", "Locked"))

    old = sites.login
    with sites.hot_container() as pid:
        assert sites.hyac("run").returncode == 0
        route = f"applications/{sites.app_id}/rotations/main/"

        def causes():
            in_the_way = stack.call("GET", route)["last_run"]["in_the_way"]
            return [each["cause"].partition(":")[0] for each in in_the_way]

        wait_until(lambda: causes() == ["stale"], interval=0.3)
        waiting = sites.hyac("run", "--wait", "--timeout=0")
        assert waiting.returncode == 11
        assert f"pid {pid} " in waiting.stdout
        assert sites.logins.works(*old)
        assert sites.logins.works(*sites.login)
    with sites.hot_container():
        sites.rotate("status", old)
