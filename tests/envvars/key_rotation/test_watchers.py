import json
import sys

import pytest

from envvars.key_rotation import keyring
from envvars.support.progress import Progress
from runtime_watcher.sealing import Key
from tests.support.waiting import wait_until

pytestmark = pytest.mark.usefixtures("changes_keyring")


def test_direct_watchers_follow_through_both_rotations(
    root, shop, server, settings, spawn, tmp_path
):
    def hyac(*arguments):
        login = {"HYAC_URL": server.url, "HYAC_TOKEN": root.token, "HYAC_APP_ID": "shop"}
        command = spawn(sys.executable, "-m", "hyac_cli", "key", *arguments, env=login)
        assert command.wait() == 0, command.output
        return "\n".join(command.stdout)

    def watch(name):
        direct = {"HYAC_MONGO_URL": settings.HYAC_MONGO_URL, "HYAC_APP_KEY": hyac("reveal")}
        options = "--app-id", "shop", "--write-file", str(tmp_path / name)
        return spawn(sys.executable, "-m", "runtime_watcher", *options, env=direct)

    def has(name, value):
        wait_until(lambda: (tmp_path / name).read_text() == f"A={value}\n", ignore=OSError)

    old = watch("old")
    assert "next" in hyac("rotate")
    watch("new")
    root.write(A="overlap")
    has("old", "overlap")
    has("new", "overlap")

    assert json.loads(hyac("finish", "--yes", "--json"))["next_key_id"] is None
    settings.HYAC_KEYRING = f"{Key.generate().export()},{settings.HYAC_KEYRING}"
    keyring.rewrap(root.actor, Progress())
    root.write(A="after")
    has("new", "after")
    old.wait_for("needs key")
    has("old", "overlap")
