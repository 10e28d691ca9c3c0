import errno
import stat
from datetime import date

import bson
import pytest
from django.core.management import CommandError, call_command

from applications.errors import Refusal
from applications.models import AuditEntry
from envvars.backup import daily, fence
from envvars.backup.archive import Reader
from envvars.backup.tasks import daily_backup
from envvars.support.progress import Progress
from envvars.values.sealed import server_keyring
from hyac_site.celery import SWEEPS
from hyac_site.logs import JsonFormatter
from runtime_watcher.sealing import Key


class Meddler(Progress):
    def __init__(self, meddle):
        super().__init__()
        self.advance = lambda _: meddle()


def rows_in(path):
    found = {}
    with path.open("rb") as file:
        for name, documents in Reader(file, server_keyring()):
            found.setdefault(name, []).extend(bson.decode_all(documents))
    return found


def test_the_file_is_private_and_shows_not_even_names(backup, owner, capsys):
    owner.write(DATABASE_URL="postgres://u:hunter2@db")
    call_command("backup", backup.path)

    assert stat.S_IMODE(backup.path.stat().st_mode) == 0o600
    assert not any(word in backup.path.read_bytes() for word in (b"DATABASE_URL", b"olga"))
    assert server_keyring().current.id in capsys.readouterr().out
    assert AuditEntry.objects.filter(action="backup.create").count() == 1


def test_writes_during_a_backup_are_in_no_collection_of_it(backup, owner):
    owner.write(A="0")
    numbers = iter(range(1000))
    backup.make(Meddler(lambda: owner.write(**{f"K{next(numbers)}": "later"})))

    rows = rows_in(backup.path)
    assert next(numbers) > 5
    assert [head["revision"] for head in rows["hyac_heads"]] == [1]
    assert [row["key"] for row in rows["hyac_variables"]] == ["A"]
    assert [row["number"] for row in rows["hyac_revisions"]] == [1]
    assert [row["revision"] for row in rows["hyac_audit"] if row["revision"]] == [1]


def test_an_expired_snapshot_is_explained_and_leaves_the_earlier_file(backup, owner, mongod):
    backup.path.write_bytes(b"earlier")
    too_old = {"failCommands": ["find"], "errorCode": 239}
    with mongod.client() as client:

        def expire():
            client.admin.command(
                "configureFailPoint", "failCommand", mode={"times": 1}, data=too_old
            )

        with pytest.raises(Refusal, match="minSnapshotHistoryWindowInSeconds"):
            backup.make(Meddler(expire))

    assert [path.read_bytes() for path in backup.path.parent.iterdir()] == [b"earlier"]


@pytest.mark.parametrize("name", ["missing/file", "."])
def test_a_path_that_cannot_be_written_gets_one_line(backup, tmp_path, name):
    with pytest.raises(CommandError, match="No backup was made"):
        call_command("backup", tmp_path / name)


def test_a_disk_that_fills_at_the_last_moment_is_not_audited_as_a_backup(backup, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(Refusal, match="No space left"):
        backup.make()
    assert not AuditEntry.objects.filter(action="backup.create").exists()


def test_a_failed_daily_backup_logs_its_cause(db, settings, tmp_path, caplog):
    (tmp_path / "file").touch()
    settings.HYAC_BACKUP_DIR = str(tmp_path / "file" / "daily")
    daily_backup()
    assert "Not a directory" in JsonFormatter().format(caplog.records[-1])


def test_no_backup_is_made_during_a_restore(backup):
    fence.put_up()
    with pytest.raises(Refusal, match="restore is under way"):
        backup.make()


def test_the_daily_backup_keeps_the_newest_and_no_other_file_is_touched(shop, tmp_path):
    (tmp_path / "hyac-by-hand.backup").touch()
    (tmp_path / ".hyac-2026-01-01.backup.x.partial").touch()
    made = [daily.back_up(tmp_path, 2, date(2026, 1, day)) for day in (1, 2, 2, 3)]

    assert [bool(path) for path in made] == [True, True, False, True]
    assert sorted(path.name for path in tmp_path.glob("*hyac*")) == [
        "hyac-2026-01-02.backup",
        "hyac-2026-01-03.backup",
        "hyac-by-hand.backup",
    ]


def test_a_failed_daily_backup_deletes_nothing(backup, tmp_path):
    good = daily.back_up(tmp_path, 1, date(2026, 1, 1))
    fence.put_up()
    with pytest.raises(Refusal):
        daily.back_up(tmp_path, 1, date(2026, 1, 2))
    assert good.exists()


def test_the_sweep_backs_up_only_where_a_folder_is_set(shop, settings, tmp_path):
    assert daily_backup.name in SWEEPS
    daily_backup()
    assert not AuditEntry.objects.filter(action="backup.create").exists()

    settings.HYAC_BACKUP_DIR = str(tmp_path / "daily")
    daily_backup()
    (path,) = tmp_path.glob("daily/*.backup")
    assert rows_in(path)["hyac_applications"][0]["app_id"] == "shop"


def test_a_backup_before_the_rewrap_names_both_keys(
    backup, shop, changes_keyring, settings, capsys
):
    old, new = server_keyring().current, Key.generate()
    settings.HYAC_KEYRING = f"{new.export()},{old.export()}"
    call_command("backup", backup.path)
    said = capsys.readouterr().out
    assert new.id in said
    assert old.id in said


def test_the_wrong_keyring_makes_no_backup_and_so_evicts_none(
    backup, shop, changes_keyring, settings, tmp_path
):
    good, needed = daily.back_up(tmp_path, 1, date(2030, 1, 1)), server_keyring().current.id
    settings.HYAC_KEYRING = Key.generate().export()
    with pytest.raises(Refusal, match=f"lacks key {needed}"):
        daily.back_up(tmp_path, 1, date(2030, 1, 2))
    assert list(tmp_path.glob("*.backup")) == [good]
