from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.utils import timezone


@pytest.fixture
def pass_minutes(monkeypatch):
    """Move the clock on, and sweep."""
    # This file can be loaded before Django is set up.
    from envvars.schedules.tasks import sweep

    def move(minutes, sweeps=1):
        later = timezone.now() + timedelta(minutes=minutes)
        monkeypatch.setattr(timezone, "now", lambda: later)
        with ThreadPoolExecutor(sweeps) as pool:
            list(pool.map(lambda _: sweep(), range(sweeps)))

    return move
