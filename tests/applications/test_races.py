"""Two transactions that each read what the other changes. MongoDB lets both commit."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from applications import audit, members, people, tokens
from applications.actors import Actor, Origin
from applications.errors import Refusal
from applications.models import User
from envvars.offboarding.service import offboard


@pytest.fixture
def race(monkeypatch):
    """Runs two calls, which both begin before either commits. Returns how many were refused."""

    def run(*calls):
        begun, ended = threading.Event(), threading.Event()
        record = audit.record

        def record_slowly(*arguments, **options):
            if not begun.is_set():
                begun.set()
                assert ended.wait(60)
            return record(*arguments, **options)

        def second():
            assert begun.wait(60)
            calls[1]()

        monkeypatch.setattr(audit, "record", record_slowly)
        # The second has had its chance once it ends, or meets a conflict and pauses.
        monkeypatch.setattr(
            "applications.mongo.database.random.uniform", lambda *_: ended.set() or 0.01
        )
        with ThreadPoolExecutor() as pool:
            futures = pool.submit(calls[0]), pool.submit(second)
            futures[1].add_done_callback(lambda _: ended.set())
        errors = [future.exception() for future in futures if future.exception()]
        assert all(isinstance(error, Refusal) for error in errors), errors
        return len(errors)

    return run


def test_two_owners_who_remove_each_other_leave_one(root, shop, owner, person, race):
    other = person("otto", shop="owner")
    members.remove(root.actor, "shop", "root")

    refused = race(
        lambda: members.remove(owner.actor, "shop", "otto"),
        lambda: members.remove(other.actor, "shop", "olga"),
    )

    assert (refused, shop.memberships.count()) == (1, 1)


def test_two_superusers_who_demote_each_other_leave_one(root, race):
    ann = people.create(root.actor, "ann", is_superuser=True)
    as_ann = Actor.of_user(ann, Origin("admin"))

    refused = race(
        lambda: people.update(root.actor, ann.pk, is_superuser=False),
        lambda: people.update(as_ann, root.user.pk, is_superuser=False),
    )

    assert (refused, User.objects.filter(is_superuser=True).count()) == (1, 1)


def test_two_superusers_who_offboard_each_other_leave_one(root, race):
    as_ann = Actor.of_user(people.create(root.actor, "ann", is_superuser=True), Origin("admin"))

    refused = race(lambda: offboard(root.actor, "ann"), lambda: offboard(as_ann, "root"))

    assert (refused, User.objects.filter(is_superuser=True).count()) == (1, 1)


def test_no_token_slips_past_an_offboarding(root, owner, race):
    race(
        lambda: offboard(root.actor, "olga"),
        lambda: tokens.create(owner.actor, "shop", "x", "read"),
    )
    assert not owner.user.tokens.filter(revoked_at=None).exists()


def test_no_role_slips_past_an_offboarding(root, stranger, race):
    race(
        lambda: members.grant(root.actor, "shop", "sam", "owner"),
        lambda: offboard(root.actor, "sam"),
    )
    assert not stranger.user.memberships.exists()


def test_a_name_is_given_once_whatever_its_case(root, race):
    refused = race(
        lambda: people.create(root.actor, "ann"), lambda: people.create(root.actor, "Ann")
    )
    assert refused == 1
