"""Reading Hyac's collection. No message repeats the URL, which may hold a password, or a value."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pymongo import MongoClient
from pymongo.collection import Collection
from pymongo.errors import ConfigurationError

from applications.errors import Refusal
from applications.models.application import APP_ID_PATTERN
from applications.mongo.database import Document
from runtime_watcher.protocol import limits

FIELDS = ["app_id", "app_name", "description", "environment_variables"]
_TIMEOUT_MS = 10_000


@dataclass(frozen=True)
class HyacApplication:
    app_id: str
    name: str
    description: str
    variables: dict[str, str] = field(repr=False)


@contextmanager
def connect(url: str, database: str, name: str) -> Iterator[Collection[Document]]:
    try:
        client: MongoClient[Document] = MongoClient(url, serverSelectionTimeoutMS=_TIMEOUT_MS)
        chosen = client[database] if database else client.get_default_database()
    except (ConfigurationError, ValueError):
        raise Refusal(
            "The source must be mongodb://[USER:PASSWORD@]HOST/DATABASE, "
            "with special characters of the password percent-encoded."
        ) from None
    with client:
        if not chosen[name].find_one(projection=["_id"]):
            raise Refusal(f"The database {chosen.name} has no documents in {name}.")
        yield chosen[name]


def label(document: Document) -> str:
    app_id = document.get("app_id")
    return app_id if _is_id(app_id) else f"The document with _id {document['_id']!r}"  # type: ignore[return-value]


def parse(document: Document) -> HyacApplication:
    if not _is_id(document.get("app_id")):
        raise Refusal(f"app_id is missing, or does not match {APP_ID_PATTERN}.")
    name, description = (document.get(name) or "" for name in ("app_name", "description"))
    if not isinstance(name, str) or not isinstance(description, str):
        raise Refusal("app_name and description must be text.")
    entries = document.get("environment_variables")
    if not isinstance(entries, list | None):
        raise Refusal("environment_variables must be a list, or null.")
    # Of a repeated key the last wins, as it does in Hyac's own processes.
    variables = dict(_pair(index, entry) for index, entry in enumerate(entries or ()))
    return HyacApplication(document["app_id"], name, description, variables)


def _is_id(app_id: object) -> bool:
    return isinstance(app_id, str) and bool(re.fullmatch(APP_ID_PATTERN, app_id))


def _pair(index: int, entry: Any) -> tuple[str, str]:
    place = f"environment_variables[{index}]"
    if not isinstance(entry, dict) or not isinstance(entry.get("key"), str):
        raise Refusal(f"{place} has no key.")
    key, value = entry["key"], entry.get("value")
    if problem := limits.key_problem(key):
        raise Refusal(f"{place}: {problem}.")
    # A whole number has one spelling. A boolean or a fraction has several.
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise Refusal(f"{place}: the value of {key} is not text.")
    return key, str(value)
