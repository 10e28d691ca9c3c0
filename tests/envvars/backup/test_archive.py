import io
from datetime import UTC, datetime

import pytest

from envvars.backup.archive import BadBackup, Manifest, Reader, Writer
from runtime_watcher.sealing import Key, Keyring

KEY = Key.generate()
MANIFEST = Manifest(datetime(2026, 1, 2, tzinfo=UTC), frozenset({("app", "0001_initial")}), 2)
RECORDS = [("first", b"one\0one"), ("second", b"two")]


def written():
    """The file, and where each of its records ends."""
    file = io.BytesIO()
    writer = Writer(file, KEY, MANIFEST)
    ends = [file.tell()]
    for record in RECORDS:
        writer.add(*record)
        ends.append(file.tell())
    writer.finish()
    return file.getvalue(), ends


def read(data, keys=(KEY,)):
    reader = Reader(io.BytesIO(data), Keyring(keys))
    return reader.manifest, list(reader)


def test_any_key_of_the_keyring_may_be_the_one_that_opens_it():
    assert read(written()[0], [Key.generate(), KEY]) == (MANIFEST, RECORDS)


def test_every_truncation_is_refused():
    data, _ = written()
    for length in range(len(data)):
        with pytest.raises(BadBackup, match="truncated" if length > 12 else None):
            read(data[:length])


def test_every_altered_byte_is_refused():
    data, _ = written()
    for at in range(len(data)):
        with pytest.raises(BadBackup):
            read(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :])


def test_records_cannot_be_dropped_moved_borrowed_or_added():
    (data, (a, b, c)), (other, _) = written(), written()
    for forged in (
        data[:a] + data[b:],
        data[:a] + data[b:c] + data[a:b] + data[c:],
        data[:a] + other[a:],
        data + b"\0",
    ):
        with pytest.raises(BadBackup, match="altered"):
            read(forged)


def test_the_wrong_key_is_refused_with_the_id_of_the_right_one():
    with pytest.raises(BadBackup, match=f"needs key {KEY.id}"):
        read(written()[0], [Key.generate()])


def test_a_later_format_is_refused_as_such():
    with pytest.raises(BadBackup, match="version 2, which needs a newer release"):
        read(b"hyac-backup 2 whatever comes then\n")
