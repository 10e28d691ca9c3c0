"""The whole product, by `hyac`. benchmarks/rotations.py does twenty, with three containers."""

from tests.support.rotated_sites import RotatedSites


def test_django_site_loses_no_request_and_a_hot_container_is_waited_for(stack, postgres, cleanup):
    sites = RotatedSites(stack, postgres, 1, cleanup)
    steps = sites.rotate_past(sites.small_hot_container).stderr
    assert all(step in steps for step in ("Set the password", "Published", "Locked"))
