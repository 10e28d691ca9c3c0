from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import CommandError, call_command
from playwright.sync_api import expect

from applications.models import AuditEntry
from applications.mongo import database
from envvars.key_rotation import app_keys
from envvars.writing import lifecycle
from runtime_watcher.protocol.published import COLLECTION, PublishedReader
from runtime_watcher.sealing import Key, Keyring, WrongKey, key_id_of
from tests.fixtures import SHOP, plain, published
from tests.support.panel import log_in


def opens(key):
    document = database.collection(COLLECTION).find_one({"_id": "shop"})
    try:
        return PublishedReader("shop", Keyring.parse(key)).read(document).variables
    except WrongKey:
        return None


def reveal(owner):
    return owner.post(f"{SHOP}/key/reveal/").json()["app_key"]


def test_both_keys_work_in_the_overlap_and_then_only_the_new(shop, owner):
    owner.write(A=plain("1"))
    old = reveal(owner)
    started = owner.post(f"{SHOP}/key/rotate/").json()
    new = reveal(owner)
    owner.write(B="2")
    assert opens(old) == opens(new) == {"A": "1", "B": "2"}
    assert owner.post(f"{SHOP}/key/rotate/").json() == started

    owner.post(f"{SHOP}/key/finish/", {"reason": "leaked"})
    assert (opens(old), opens(new)) == (None, {"A": "1", "B": "2"})
    new_id, old_id = Key.parse(new).id, Key.parse(old).id
    assert {key_id_of(row.definition["value"]) for row in shop.variables.all()} == {new_id}
    assert owner.get(f"{SHOP}/key/").json() == {
        "key_id": new_id,
        "next_key_id": None,
        "retired_key_ids": [old_id],
    }
    assert AuditEntry.objects.get(action=app_keys.FINISH).reason == "leaked"


def test_history_and_idempotency_keys_outlive_two_rotations(owner):
    def send():
        body = {"set": {"A": "first"}}
        return owner.post(f"{SHOP}/changes/", body, HTTP_IDEMPOTENCY_KEY="once").json()["revision"]

    send()
    for value in "second", "third":
        app_keys.start(owner.actor, "shop")
        app_keys.finish(owner.actor, "shop")
        owner.write(A=value)

    assert send() == 1
    owner.post(f"{SHOP}/revisions/1/rollback/")
    assert published() == {"A": "first"}


def test_a_cancelled_key_opens_nothing_and_there_is_then_nothing_to_finish(owner):
    owner.write(A="1")
    old = reveal(owner)
    owner.post(f"{SHOP}/key/rotate/")
    new = reveal(owner)
    owner.post(f"{SHOP}/key/cancel/")

    assert (opens(old), opens(new)) == ({"A": "1"}, None)
    assert owner.post(f"{SHOP}/key/finish/").status_code == 409


def test_only_owners_may(editor, stranger, app_token):
    for caller, status in (editor, 403), (app_token("write"), 403), (stranger, 404):
        assert caller.get(f"{SHOP}/key/").status_code == status
        for step in "rotate", "finish", "cancel":
            assert caller.post(f"{SHOP}/key/{step}/").status_code == status


def test_no_write_is_lost_to_rotations_beside_it(owner):
    def rotate():
        for _ in range(5):
            app_keys.start(owner.actor, "shop")
            app_keys.finish(owner.actor, "shop")

    with ThreadPoolExecutor(3) as pool:
        rotating = pool.submit(rotate)
        list(pool.map(lambda n: owner.write(**{f"K{n}": str(n)}), range(30)))
        rotating.result()
    assert opens(reveal(owner)) == {f"K{n}": str(n) for n in range(30)}


def test_the_shell_takes_the_same_steps(owner, capsys):
    owner.write(A="1")
    for step in "rotate", "finish", "reveal":
        call_command("app_key", step, "--app-id", "shop")
    *_, retired, key = capsys.readouterr().out.splitlines()
    assert (retired.split()[1], opens(key)) == ("retired", {"A": "1"})
    with pytest.raises(CommandError, match="no such application"):
        call_command("app_key", "status", "--app-id", "nothing")


def test_an_owner_rotates_in_the_panel(owner, server, page):
    owner.write(A="1")
    old = lifecycle.app_key(owner.actor, "shop")
    log_in(page, server, "olga", to="/admin/applications/shop/key/")
    page.get_by_role("button", name="Start a rotation").click()
    page.get_by_role("button", name="Reveal the next key").click()
    new = page.locator(".code pre").text_content().removeprefix("HYAC_APP_KEY=")
    page.get_by_role("button", name="Finish the rotation").click()
    page.get_by_role("dialog").get_by_role("button", name="Finish").click()

    expect(page.get_by_text("The old key is retired")).to_be_visible()
    assert (opens(old), opens(new)) == (None, {"A": "1"})
