"""Making the live collections equal to the scratch ones, as bytes and in bounded memory."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from bson.raw_bson import DEFAULT_RAW_BSON_OPTIONS, RawBSONDocument
from pymongo import DeleteMany, ReplaceOne, UpdateOne
from pymongo.collection import Collection

from applications import database
from envvars.backup import contents
from envvars.backup.later import APPLICATIONS, AUDIT, MEMBERSHIPS, TOKENS, USERS
from envvars.backup.scratch import Scratch
from envvars.models import Head
from envvars.models.head import RESTORING
from envvars.progress import Progress
from runtime_watcher.protocol.published import COLLECTION as PUBLISHED

_HEADS = Head._meta.db_table
# Swapped in one transaction, so that no token that stays valid is refused even for a moment.
_ACCESS = [USERS, APPLICATIONS, MEMBERSHIPS, TOKENS]
_BATCH_ROWS = 1000
_BATCH_BYTES = 4 * 1024 * 1024


class Swap:
    def __init__(self, scratch: Scratch, progress: Progress) -> None:
        self._scratch = scratch
        self._advance = progress.advance

    def run(self) -> None:
        """Watchers follow only the published documents, which are replaced last, each whole."""
        self._add_absent(AUDIT)
        self._mark_heads()
        for name in contents.collections():
            if name not in (AUDIT, _HEADS, *_ACCESS):
                self._mirror(name)
        self._scratch.write_live(partial(self._mirror, *_ACCESS))
        for name in PUBLISHED, _HEADS:
            self._copy(name)
            self._delete_absent(name)

    def _mark_heads(self) -> None:
        """From here until its head is replaced, reading an application's variables gets a 503."""
        mark = {"$set": {"stamp": RESTORING}}
        for batch in _batches(self._staged(_HEADS).find({}, {"stamp": False})):
            marks = [
                UpdateOne({"_id": head["_id"]}, {**mark, "$setOnInsert": head}, upsert=True)
                for head in batch
            ]
            self._write(_HEADS, marks)
        for batch in _batches(_live(_HEADS).find({"stamp": {"$ne": RESTORING}}, ["_id"])):
            self._write(_HEADS, [UpdateOne({"_id": head["_id"]}, mark) for head in batch])

    def _add_absent(self, name: str) -> None:
        """For rows that never change, of which only the ids need comparing."""
        staged = self._staged(name)
        for compared, absent in _only_in(staged.find({}, ["_id"]), _live(name)):
            for batch in _batches(staged.find({"_id": {"$in": absent}})):
                self._replace(name, batch)
            self._advance(compared)

    def _mirror(self, *names: str) -> None:
        """A row that is the same in both is never touched."""
        for name in names:
            # All that differs goes first, so that no row collides with an old one in an index.
            self._delete_absent(name)
            for batch in _batches(self._staged(name).find()):
                self._delete(name, [pk for pk, same in _compare(batch, name).items() if not same])
            self._copy(name)

    def _delete_absent(self, name: str) -> None:
        present = _live(name).find({}, ["_id"], session=database.session())
        for _, gone in _only_in(present, self._staged(name)):
            self._delete(name, gone)

    def _copy(self, name: str) -> None:
        for batch in _batches(self._staged(name).find()):
            same = _compare(batch, name)
            self._replace(name, [row for row in batch if not same.get(row["_id"])])
            self._advance(len(batch))

    def _replace(self, name: str, rows: list[RawBSONDocument]) -> None:
        self._write(name, [ReplaceOne({"_id": row["_id"]}, row, upsert=True) for row in rows])

    def _delete(self, name: str, pks: list[Any]) -> None:
        self._write(name, [DeleteMany({"_id": {"$in": pks}})] if pks else [])

    def _write(self, name: str, writes: list[Any]) -> None:
        """The one place that changes the live data."""
        if writes:
            self._scratch.write_live(
                lambda: _live(name).bulk_write(
                    writes, bypass_document_validation=True, session=database.session()
                )
            )

    def _staged(self, name: str) -> Collection[RawBSONDocument]:
        return self._scratch.database[name].with_options(codec_options=DEFAULT_RAW_BSON_OPTIONS)


def _live(name: str) -> Collection[RawBSONDocument]:
    return database.collection(name).with_options(codec_options=DEFAULT_RAW_BSON_OPTIONS)


def _only_in(rows: Iterable[Any], other: Collection[Any]) -> Iterator[tuple[int, list[Any]]]:
    """Batch by batch: how many rows were compared, and the ids of those that `other` lacks."""
    ids = (row["_id"] for row in rows)
    while batch := list(itertools.islice(ids, _BATCH_ROWS)):
        shared = set(other.distinct("_id", {"_id": {"$in": batch}}))
        yield len(batch), [each for each in batch if each not in shared]


def _compare(batch: list[RawBSONDocument], name: str) -> dict[Any, bool]:
    """For each of these rows that the live collection has, whether it is the same there."""
    wanted = {row["_id"]: row.raw for row in batch}
    found = _live(name).find({"_id": {"$in": [*wanted]}}, session=database.session())
    return {row["_id"]: row.raw == wanted[row["_id"]] for row in found}


def _batches(rows: Iterable[RawBSONDocument]) -> Iterator[list[RawBSONDocument]]:
    batch: list[RawBSONDocument] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += len(row.raw)
        if len(batch) == _BATCH_ROWS or size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
