"""Imports are late, because pytest may load this file before Django is set up."""

from types import SimpleNamespace
from unittest import mock

import pytest


class Died(Exception):
    pass


@pytest.fixture
def backup(db, tmp_path):
    """A file's `.path`, with `.make()`, `.restore()` and `.die_at(collection)`."""
    from applications.actors import Actor
    from envvars.backup import dump, fence, restore
    from envvars.backup.swap import Swap
    from envvars.support.progress import Progress

    shell, path = Actor.system("manage.py", "command"), tmp_path / "one.backup"

    def die_at(collection):
        copy = Swap._copy

        def dying(swap, name):
            if name == collection:
                raise Died
            copy(swap, name)

        with mock.patch.object(Swap, "_copy", dying), pytest.raises(Died):
            restore.restore(shell, path, Progress(), replace=True)

    yield SimpleNamespace(
        die_at=die_at,
        path=path,
        make=lambda progress=None: dump.backup(shell, path, progress or Progress()),
        restore=lambda replace=True, **options: restore.restore(
            shell, path, Progress(), replace=replace, **options
        ),
    )
    if fence.is_up():
        fence.take_down()


@pytest.fixture
def changed(backup, owner):
    """A backup at revision 2, and two revisions since."""
    from tests.fixtures import plain

    owner.write(A=plain("1"), B="2")
    owner.write(A=plain("3"))
    backup.make()
    owner.write(A=plain("later"), C="new", unset=["B"])
    owner.write(B="again")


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
