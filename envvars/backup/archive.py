"""The backup file: a line of text, then records that are compressed and sealed one by one.

    hyac-backup <version> <key id> <salt>\\n
    <4-byte length> <AES-256-GCM of zlib of (kind, body)> ...

The cipher's key is derived from a key of the keyring and the salt. A record's nonce is its
position and the first line is authenticated with it, so records cannot be moved, dropped or
brought in from another file. The first record is the manifest, as JSON, and the last is an end
mark. Each of the others is a collection's name, a NUL, and BSON documents.
"""

import itertools
import json
import re
import secrets
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import IO

import bson
from bson.raw_bson import DEFAULT_RAW_BSON_OPTIONS, RawBSONDocument
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from applications.errors import Refusal
from runtime_watcher.sealing import Key, Keyring

VERSION = 1
_MAGIC = b"hyac-backup "
_HEADER = re.compile(rb"hyac-backup (\d{1,9}) (?:([0-9a-f]{12}) ([0-9a-f]{64})\n)?")
_MANIFEST, _ROWS, _END = b"M", b"R", b"E"
# MongoDB sends at most 16 MiB of documents at a time.
_MAX_RECORD_BYTES = 20 * 1024 * 1024


class BadBackup(Refusal):
    """The text goes on from the file's name."""


@dataclass(frozen=True)
class Manifest:
    time: datetime
    # (app label, name) of every migration that the database had.
    migrations: frozenset[tuple[str, str]]
    # About how many rows follow, to show progress by.
    rows: int


class Writer:
    def __init__(self, file: IO[bytes], key: Key, manifest: Manifest) -> None:
        salt = secrets.token_hex(32)
        self._file = file
        self._header = _MAGIC + f"{VERSION} {key.id} {salt}\n".encode()
        self._cipher = _cipher(key, salt)
        self._nonces = _nonces()
        file.write(self._header)
        fields = {
            "time": manifest.time.isoformat(),
            "migrations": sorted(manifest.migrations),
            "rows": manifest.rows,
        }
        self._write(_MANIFEST + json.dumps(fields).encode())

    def add(self, collection: str, documents: bytes) -> None:
        self._write(_ROWS + collection.encode() + b"\0" + documents)

    def finish(self) -> None:
        self._write(_END)

    def _write(self, record: bytes) -> None:
        sealed = self._cipher.encrypt(next(self._nonces), zlib.compress(record, 1), self._header)
        self._file.write(len(sealed).to_bytes(4) + sealed)


class Reader:
    """Gives out nothing that it has not authenticated. Raises BadBackup."""

    def __init__(self, file: IO[bytes], keyring: Keyring) -> None:
        file.seek(0)
        self._file = file
        self._header = file.readline(200)
        self._cipher = _cipher_for(self._header, keyring)
        self._nonces = _nonces()
        fields = json.loads(self._read().removeprefix(_MANIFEST))
        self.manifest = Manifest(
            datetime.fromisoformat(fields["time"]),
            frozenset((app, name) for app, name in fields["migrations"]),
            fields["rows"],
        )

    def __iter__(self) -> Iterator[tuple[str, bytes]]:
        """Each collection's name with a run of its BSON documents."""
        while (record := self._read()) != _END:
            if record.startswith(_ROWS):
                name, _, documents = record[1:].partition(b"\0")
                yield name.decode(), documents
        if self._file.read(1):
            raise BadBackup("was altered: there are bytes after its end")

    def _read(self) -> bytes:
        altered = BadBackup(f"was altered or damaged in the record at byte {self._file.tell()}")
        length = int.from_bytes(self._exactly(4))
        if length > _MAX_RECORD_BYTES:
            raise altered
        try:
            packed = self._cipher.decrypt(next(self._nonces), self._exactly(length), self._header)
        except InvalidTag:
            raise altered from None
        return zlib.decompress(packed)

    def _exactly(self, length: int) -> bytes:
        data = self._file.read(length)
        if len(data) < length:
            raise BadBackup(f"is truncated: it stops at byte {self._file.tell()}, before its end")
        return data


def _cipher_for(header: bytes, keyring: Keyring) -> AESGCM:
    if not header.startswith(_MAGIC):
        raise BadBackup("is not a Hyac Env backup" if header else "is empty")
    match = _HEADER.match(header)
    if match and int(match[1]) != VERSION:
        raise BadBackup(f"has format version {int(match[1])}, which needs a newer release")
    if not match or not match[2]:
        raise BadBackup("is truncated or altered in its first line")
    key_id = match[2].decode()
    if key_id not in keyring.keys:
        raise BadBackup(
            f"needs key {key_id}, and the keyring has {', '.join(keyring.keys)}. "
            "Give the keyring that it was made with in HYAC_BACKUP_KEYRING"
        )
    return _cipher(keyring.keys[key_id], match[3].decode())


def _cipher(key: Key, salt: str) -> AESGCM:
    return AESGCM(key.derive(f"backup {salt}"))


def _nonces() -> Iterator[bytes]:
    return (position.to_bytes(12) for position in itertools.count())


def split(documents: bytes) -> list[RawBSONDocument]:
    """A record's rows, still as bytes."""
    return bson.decode_all(documents, DEFAULT_RAW_BSON_OPTIONS)
