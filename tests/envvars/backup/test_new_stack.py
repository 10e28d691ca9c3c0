import sys

from tests.support.api import Api
from tests.support.waiting import wait_until


def test_a_new_stack_takes_a_backup_and_its_watchers_follow_a_second_restore(
    backup, owner, app_token, settings, start_stack, spawn, tmp_path
):
    owner.write(A="first")
    owner.write(A="backed up")
    token = app_token("write").token
    history = owner.get("/api/v1/applications/shop/revisions/").json()
    backup.make()

    stack = start_stack()
    stack.environment["HYAC_BACKUP_KEYRING"] = settings.HYAC_KEYRING
    stack.manage("restore", str(backup.path))

    old = Api(stack.url, token)
    assert old.call("GET", "applications/shop/revisions/") == history
    assert old.variables("shop") == stack.variables("shop") == {"A": "backed up"}

    file, login = tmp_path / "env", {"HYAC_URL": stack.url, "HYAC_TOKEN": token}
    options = "--app-id", "shop", "--write-file", str(file)
    spawn(sys.executable, "-m", "runtime_watcher", *options, env=login)
    old.change("shop", {"A": "later"})
    wait_until(lambda: "later" in file.read_text(), ignore=OSError)
    stack.manage("restore", str(backup.path), "--replace")
    wait_until(lambda: "backed up" in file.read_text())
