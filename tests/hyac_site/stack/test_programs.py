import threading

import pytest

from hyac_site.stack import StackError, programs


def write_mongod(folder, version):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "mongod").write_text(f"#!/bin/sh\necho db version v{version}\n")
    (folder / "mongod").chmod(0o755)
    return str(folder / "mongod")


@pytest.fixture(autouse=True)
def fetched(monkeypatch, tmp_path):
    """Stands in for the download, which scripts/test does for real."""
    prefixes = []

    def fetch(package, prefix):
        prefixes.append(prefix)
        write_mongod(prefix / "bin", "8.0.23")

    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setenv("HYAC_TOOLS_DIR", str(tmp_path / "tools"))
    monkeypatch.setattr(programs, "_fetch", fetch)
    return prefixes


@pytest.mark.parametrize("version", ["8.0.0", "10.1.2"])
def test_recent_mongod_on_path_is_used(tmp_path, fetched, version):
    path = write_mongod(tmp_path / "path", version)
    assert programs.locate(programs.MONGOD) == path
    assert not fetched


def test_old_mongod_on_path_is_passed_over_with_the_reason(tmp_path, fetched, capsys):
    write_mongod(tmp_path / "path", "7.0.14")
    assert programs.locate(programs.MONGOD) == str(fetched[0] / "bin" / "mongod")
    assert "version 7.0, older than 8.0" in capsys.readouterr().out


def test_stacks_that_start_together_install_once(fetched):
    threads = [threading.Thread(target=programs.locate, args=[programs.MONGOD]) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(fetched) == 1


def test_install_that_was_cut_short_is_done_again(tmp_path, fetched):
    write_mongod(tmp_path / "tools" / "mongodb-8.0" / "bin", "8.0.23")
    programs.locate(programs.MONGOD)
    assert len(fetched) == 1


def test_unusable_tools_folder_is_named_with_the_remedy(tmp_path):
    (tmp_path / "tools").touch()
    with pytest.raises(StackError, match="Set HYAC_TOOLS_DIR"):
        programs.locate(programs.MONGOD)
