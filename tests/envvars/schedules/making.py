from datetime import timedelta

from django.utils import timezone

from tests.fixtures import SHOP

SCHEDULES = f"{SHOP}/schedules/"


def schedule(caller, values, in_minutes=None, for_minutes=None, **more):
    at = in_minutes and (timezone.now() + timedelta(minutes=in_minutes)).isoformat()
    body = {"set": values, "at": at, "duration_seconds": for_minutes and 60 * for_minutes}
    return caller.post(SCHEDULES, {**body, **more})
