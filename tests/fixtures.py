"""People, applications and API clients for tests that run Django in this process."""

import itertools

import pytest
from rest_framework.test import APIClient

from applications import members, tokens
from applications.actors import Actor, Origin
from applications.models import User
from applications.mongo import database
from envvars.reviews.protection import set_protection
from envvars.values.changes import ChangeSet, Edit
from envvars.values.sealed import server_keyring
from envvars.writing import lifecycle
from envvars.writing.commit import commit
from runtime_watcher.protocol.published import COLLECTION, PublishedReader

PASSWORD = "correct horse battery"
# The routes of the `shop` application.
SHOP = "/api/v1/applications/shop"


class Caller(APIClient):
    """An API client with a token. `.actor` is the same identity, for calling services."""

    def __init__(self, token, user=None):
        super().__init__(HTTP_AUTHORIZATION=f"Bearer {token}")
        self.token, self.user = token, user
        self.actor = tokens.authenticate(token, Origin("api", "127.0.0.1"))

    def write(self, app_id="shop", /, unset=(), **values):
        """Commit values, given as strings (so secret if new) or Edits, and return the Outcome."""
        edits = {k: v if isinstance(v, Edit) else Edit(v) for k, v in values.items()}
        return commit(self.actor, app_id, ChangeSet(edits, frozenset(unset)))


def plain(value, **flags):
    return Edit(value, secret=False, **flags)


def snapshot(app_id="shop"):
    """What a watcher would get now, or None if nothing is published."""
    document = database.collection(COLLECTION).find_one({"_id": app_id})
    return document and PublishedReader(app_id, server_keyring()).read(document)


def published(app_id="shop"):
    return snapshot(app_id).variables


def _person(username, **fields):
    user = User.objects.create_user(username, password=PASSWORD, is_staff=True, **fields)
    _, text = tokens.create(Actor.of_user(user, Origin("admin")), None, "tests", "personal")
    return Caller(text, user)


@pytest.fixture
def root(db):
    """A superuser."""
    return _person("root", is_superuser=True)


@pytest.fixture
def shop(root):
    return lifecycle.create(root.actor, "shop", "Shop")


@pytest.fixture
def group(root, shop):
    """The group `shared`, attached to `shop`."""
    made = lifecycle.create(root.actor, "shared", kind="group")
    commit(root.actor, "shop", ChangeSet(attach=("shared",)))
    return made


@pytest.fixture
def person(root):
    """person("ann", shop="editor"): somebody with these roles, and PASSWORD."""

    def make(username, **roles):
        caller = _person(username)
        for app_id, role in roles.items():
            members.grant(root.actor, app_id, username, role)
        return caller

    return make


@pytest.fixture
def app_token(root):
    """app_token("read"): a caller whose token is bound to one application."""
    numbers = itertools.count(1)

    def make(scope, app_id="shop", maker=root):
        return Caller(tokens.create(maker.actor, app_id, f"{scope}-{next(numbers)}", scope)[1])

    return make


@pytest.fixture
def owner(shop, person):
    return person("olga", shop="owner")


@pytest.fixture
def editor(shop, person):
    return person("ed", shop="editor")


@pytest.fixture
def viewer(shop, person):
    return person("vic", shop="viewer")


@pytest.fixture
def stranger(shop, person):
    return person("sam")


@pytest.fixture
def protected(root, shop):
    """`shop` has A=1 at revision 1, and needs review."""
    root.write(A="1")
    set_protection(root.actor, "shop", True)


@pytest.fixture
def changes_keyring(db):
    """For tests that leave rows under another keyring, with which no `server` would start."""
    yield
    for name in "hyac_heads", "mfa_authenticator":
        database.collection(name).delete_many({})
