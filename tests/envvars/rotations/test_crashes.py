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
from tests.fixtures import published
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

    def restore_as_if_into_a_new_stack(self):
        Rotation.objects.all().delete()
        self.restore()

    def test_todays_login_stays_and_a_run_that_was_cut_short_still_locks(self, rig, root):
        root.write(OTHER="then")
        self.back_up()
        root.write(OTHER="now")
        rig.rotate()
        rig.start()
        old = rig.login
        rig.until("waiting")
        todays = rig.login
        self.restore()

        assert (rig.login, published()["OTHER"]) == (todays, "then")
        assert (rig.until("waiting")["old_user"], rig.works(old)) == (rig.b, True)
        rig.finish()
        assert (rig.login, rig.works(todays), rig.works(old)) == (todays, True, False)

    def test_locked_login_is_repaired_without_review_and_spares_the_one_in_use(self, rig, root):
        set_protection(root.actor, "shop", True)
        self.back_up()
        set_protection(root.actor, "shop", False, "test")
        rig.rotate()
        todays = rig.login
        self.restore_as_if_into_a_new_stack()
        assert not rig.works(rig.login)

        with rig.logins.connect(*todays):
            assert rig.until("waiting")["repair"]
        assert [*map(rig.works, [rig.login, todays, (rig.a, FIRST)])] == [True, True, False]
        assert AuditEntry.objects.filter(action="review.override").exists()
        rig.finish()
        assert not rig.works(todays)

    def test_run_in_the_backup_does_not_bring_back_a_password_that_was_retired(self, rig):
        rig.start()
        rig.until("waiting")
        leaked = rig.login
        self.back_up()
        rig.finish()
        rig.rotate(force=True, reason="A leak")
        self.restore_as_if_into_a_new_stack()
        rig.finish()
        assert (rig.works(rig.login), rig.works(leaked)) == (True, False)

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
        assert rig.works(rig.login)
