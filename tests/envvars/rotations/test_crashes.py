"""A worker that dies at every point of a run, and a restore at every step of one."""

import itertools

import pytest

from applications.actors import Actor
from applications.models import AuditEntry
from envvars.backup import dump, restore
from envvars.models import Proposal, Revision, Rotation
from envvars.reviews.protection import set_protection
from envvars.rotations.claims import Claim
from envvars.rotations.databases.postgresql import PostgreSQL
from envvars.support.progress import Progress
from tests.support.rotations import FIRST


class Died(BaseException):
    """Nothing catches it, as nothing catches SIGKILL."""


def test_worker_may_die_around_every_command_and_inside_every_transaction(rig, monkeypatch):
    fuse, write, places = iter(()), Claim.write, set()

    def point(place):
        if next(fuse, False):
            places.add(place)
            raise Died

    def mortal(name, act):
        def acting(*arguments):
            point(f"before {name}")
            result = act(*arguments)
            point(f"after {name}")
            return result

        return acting

    def writing(claim, change):
        write(claim, lambda rows: (change(rows), point("inside a transaction")))
        point("after a transaction")

    monkeypatch.setattr(Claim, "write", writing)
    for name in "set_password", "lock":
        monkeypatch.setattr(PostgreSQL, name, mortal(name, getattr(PostgreSQL, name)))
    # The proof is there at once, so that one sweep passes every point of a run.
    monkeypatch.setattr("envvars.rotations.obstacles.before_locking", lambda *_: [])
    monkeypatch.setattr(PostgreSQL, "connections", lambda *_: [])

    for survived in itertools.count():
        old, fuse = rig.login, iter([False] * survived + [True])
        rig.start()
        try:
            rig.sweep()
            break
        except Died:
            assert rig.works(rig.login)
        rig.until("done")
        assert (rig.works(rig.login), rig.works(old)) == (True, False)
    assert len(places) == 6
    assert Revision.objects.filter(kind="rotation").count() == survived + 1


class TestRestore:
    @pytest.fixture(autouse=True)
    def _file(self, tmp_path):
        self.shell, self.path = Actor.system("manage.py", "command"), tmp_path / "one.backup"

    def back_up(self):
        dump.backup(self.shell, self.path, Progress())

    def restore(self):
        restore.restore(self.shell, self.path, Progress(), replace=True)

    def test_login_that_was_locked_since_is_repaired_with_a_new_password(self, rig, root):
        set_protection(root.actor, "shop", True)
        self.back_up()
        set_protection(root.actor, "shop", False, "test")
        rig.rotate()
        rig.rotate()
        todays = rig.login
        self.restore()
        assert not rig.works(rig.login)

        assert rig.until("waiting")["repair"]
        assert [*map(rig.works, [rig.login, todays, (rig.a, FIRST)])] == [True, True, False]
        assert AuditEntry.objects.filter(action="review.override").exists()
        rig.finish()
        assert not rig.works(todays)

    def test_without_todays_rows_the_user_with_connections_is_spared(self, rig):
        rig.rotate()
        self.back_up()
        rig.rotate()
        todays = rig.login
        Rotation.objects.all().delete()
        self.restore()
        with rig.logins.connect(*todays):
            rig.until("waiting")
        assert (rig.works(rig.login), rig.works(todays)) == (True, True)

    def test_run_in_the_backup_does_not_bring_back_a_password_that_was_retired(self, rig):
        rig.start()
        rig.until("waiting")
        leaked = rig.login
        self.back_up()
        rig.finish()
        rig.rotate(force=True, reason="A leak")
        self.restore()
        rig.finish()
        assert (rig.works(rig.login), rig.works(leaked)) == (True, False)

    def test_login_that_still_works_stays_and_the_other_is_locked_on_proof(self, rig):
        self.back_up()
        rig.start()
        rig.until("waiting")
        dropped = rig.login
        self.restore()
        assert (rig.until("waiting")["old_user"], rig.works(dropped)) == (rig.b, True)
        rig.finish()
        assert (rig.login, rig.works(rig.login), rig.works(dropped)) == (
            (rig.a, FIRST),
            True,
            False,
        )

    def test_proposal_in_the_backup_is_withdrawn(self, rig, root):
        set_protection(root.actor, "shop", True)
        rig.start()
        rig.until("publishing")
        self.back_up()
        self.restore()
        assert Proposal.objects.get().state == "withdrawn"

    def test_rotation_that_was_made_since_stays_and_one_that_was_deleted_does_not_return(self, rig):
        self.back_up()
        with rig.absent():
            pass
        rig.rotate()
        self.restore()
        assert [rotation.pk for rotation in Rotation.objects.all()] == [rig.pk]
        rig.until("waiting")
        assert rig.works(rig.login)
