import sys

import pytest
from django.core.management import CommandError, call_command

from envvars.key_rotation import app_keys, keyring
from envvars.support.progress import Progress
from envvars.values import history
from envvars.writing import lifecycle
from runtime_watcher.sealing import Key, WrongKey
from tests.fixtures import published

pytestmark = pytest.mark.usefixtures("changes_keyring")


@pytest.fixture
def keys(settings):
    return settings.HYAC_KEYRING, Key.generate().export()


def test_after_a_rewrap_the_old_key_can_go(root, shop, keys, settings, capsys):
    old, new = keys
    root.write(A="1")
    app_keys.start(root.actor, "shop")
    app_keys.finish(root.actor, "shop")
    before = app_keys.start(root.actor, "shop")
    lifecycle.create(root.actor, "shared", kind="group")
    lifecycle.create(root.actor, "shelved")
    lifecycle.archive(root.actor, "shelved")

    settings.HYAC_KEYRING = f"{new},{old}"
    call_command("keyring")
    assert f"{Key.parse(old).id}  still seals 3" in capsys.readouterr().out
    call_command("keyring", "rewrap")
    assert f"{Key.parse(old).id}  seals nothing" in capsys.readouterr().out

    settings.HYAC_KEYRING = new
    assert published() == {"A": "1"}
    assert history.between(shop, 0, 1)[0].after.value == "1"
    assert app_keys.status(root.actor, "shop") == before


def test_a_server_that_has_the_keys_in_the_other_order_undoes_nothing(root, shop, keys, settings):
    old, new = keys
    settings.HYAC_KEYRING = f"{new},{old}"
    keyring.rewrap(root.actor, Progress())
    settings.HYAC_KEYRING = f"{old},{new}"
    root.write(A="1")
    settings.HYAC_KEYRING = new
    assert (keyring.missing(), published()) == ([], {"A": "1"})


def test_an_interrupted_rewrap_goes_on_where_it_stopped(root, keys, settings):
    for app_id in "abc":
        lifecycle.create(root.actor, app_id)
    settings.HYAC_KEYRING = ",".join(reversed(keys))

    class Interrupted(Progress):
        def advance(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        keyring.rewrap(root.actor, Interrupted())
    assert [root.write(app_id, A="1").revision for app_id in "abc"] == [1, 1, 1]
    assert [keyring.rewrap(root.actor, Progress()) for _ in range(2)] == [2, 0]


@pytest.mark.parametrize("step", ["status", "rewrap"])
def test_a_key_that_was_dropped_too_soon_is_named(shop, keys, settings, step):
    old, settings.HYAC_KEYRING = keys
    with pytest.raises(CommandError, match=Key.parse(old).id):
        call_command("keyring", step)


def test_a_new_key_needs_no_settings(spawn):
    command = spawn(sys.executable, "manage.py", "new_key")
    assert command.wait() == 0
    assert Key.parse(command.stdout[0])


def test_a_server_that_lacks_the_rewrapped_key_names_it(editor, settings, changes_keyring):
    old, new = settings.HYAC_KEYRING, Key.generate()
    settings.HYAC_KEYRING = f"{new.export()},{old}"
    call_command("keyring", "rewrap")
    settings.HYAC_KEYRING = old

    answer = editor.get("/api/v1/applications/shop/revisions/")

    assert (answer.status_code, new.id in answer.json()["detail"]) == (503, True)
    with pytest.raises(WrongKey, match=new.id):
        published()
