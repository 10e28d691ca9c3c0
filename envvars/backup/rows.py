"""Moving documents in bulk as the bytes that they are, in bounded memory."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import bson
from bson.raw_bson import DEFAULT_RAW_BSON_OPTIONS, RawBSONDocument
from pymongo import ReplaceOne
from pymongo.client_session import ClientSession
from pymongo.collection import Collection

from applications import database

Advance = Callable[[int], None]

_BATCH_ROWS = 1000
_BATCH_BYTES = 4 * 1024 * 1024


def runs(collection: Collection[Any], session: ClientSession) -> Iterable[bytes]:
    """All its documents, as MongoDB sends them: many at a time, end to end."""
    return collection.find_raw_batches(session=session)


def split(documents: bytes) -> list[RawBSONDocument]:
    return bson.decode_all(documents, DEFAULT_RAW_BSON_OPTIONS)


def delete_absent(source: Collection[Any], target: Collection[Any]) -> None:
    """Delete from `target` the rows that `source` does not have."""
    session = database.session()
    for _, gone in _only_in(target.find({}, ["_id"], session=session), source):
        if gone:
            target.delete_many({"_id": {"$in": gone}}, session=session)


def add_absent(source: Collection[Any], target: Collection[Any], advance: Advance) -> None:
    """For rows that never change, of which only the ids need comparing."""
    for compared, absent in _only_in(source.find({}, ["_id"]), target):
        for batch in _batches(_raw(source).find({"_id": {"$in": absent}})):
            _replace(target, batch)
        advance(compared)


def _only_in(rows: Iterable[Any], other: Collection[Any]) -> Iterator[tuple[int, list[Any]]]:
    """Batch by batch: how many rows were compared, and the ids of those that `other` lacks."""
    ids = (row["_id"] for row in rows)
    while batch := list(itertools.islice(ids, _BATCH_ROWS)):
        shared = set(other.distinct("_id", {"_id": {"$in": batch}}))
        yield len(batch), [each for each in batch if each not in shared]


def mirror(source: Collection[Any], target: Collection[Any], advance: Advance) -> None:
    """Make `target` equal to `source`. A row that is the same in both is never touched."""
    # All that differs goes first, so that no row collides with an old one in a unique index.
    delete_absent(source, target)
    for batch in _batches(_raw(source).find()):
        if changed := [pk for pk, same in _compare(batch, target).items() if not same]:
            target.delete_many({"_id": {"$in": changed}}, session=database.session())
    copy(source, target, advance)


def copy(source: Collection[Any], target: Collection[Any], advance: Advance) -> None:
    """Write to `target` those rows of `source` that it lacks or has otherwise."""
    for batch in _batches(_raw(source).find()):
        same = _compare(batch, target)
        if rows := [row for row in batch if not same.get(row["_id"])]:
            _replace(target, rows)
        advance(len(batch))


def _compare(batch: list[RawBSONDocument], target: Collection[Any]) -> dict[Any, bool]:
    """For each of these rows that `target` has, whether it is the same there."""
    wanted = {row["_id"]: row.raw for row in batch}
    found = _raw(target).find({"_id": {"$in": [*wanted]}}, session=database.session())
    return {row["_id"]: row.raw == wanted[row["_id"]] for row in found}


def _replace(target: Collection[Any], rows: list[RawBSONDocument]) -> None:
    writes: list[ReplaceOne[Any]] = [
        ReplaceOne({"_id": row["_id"]}, row, upsert=True) for row in rows
    ]
    target.bulk_write(
        writes, ordered=False, bypass_document_validation=True, session=database.session()
    )


def _raw(collection: Collection[Any]) -> Collection[RawBSONDocument]:
    return collection.with_options(codec_options=DEFAULT_RAW_BSON_OPTIONS)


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
