"""Imports are late, because pytest may load this file before Django is set up."""

from types import SimpleNamespace

import pytest


@pytest.fixture
def backup(db, tmp_path):
    """A file's `.path`, with `.make()` and `.restore()`."""
    from applications.actors import Actor
    from envvars.backup import dump, fence, restore
    from envvars.progress import Progress

    shell, path = Actor.system("manage.py", "command"), tmp_path / "one.backup"
    yield SimpleNamespace(
        path=path,
        make=lambda progress=None: dump.backup(shell, path, progress or Progress()),
        restore=lambda replace=True, **options: restore.restore(
            shell, path, Progress(), replace=replace, **options
        ),
    )
    if fence.is_up():
        fence.take_down()


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr("envvars.backup.lease.SECONDS", 1.0)


@pytest.fixture
def everything(db):
    """A function that gives all the rows of the database."""
    from django.db import connection

    live = connection.database
    return lambda: {
        name: rows for name in live.list_collection_names() if (rows := list(live[name].find()))
    }
