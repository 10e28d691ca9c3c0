"""A worker that dies at every point of a run."""

import itertools

from envvars.models import Revision
from envvars.rotations.claims import Claim
from envvars.rotations.databases.postgresql import PostgreSQL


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
