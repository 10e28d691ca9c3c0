"""Reading Hyac's collection. No message repeats the URL, which may hold a password, or a value."""

import re
import shlex
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dns.exception import DNSException
from pymongo import MongoClient
from pymongo.collection import Collection
from pymongo.errors import ConfigurationError

from applications.errors import Refusal
from applications.models.application import APP_ID_PATTERN
from applications.mongo.database import Document
from runtime_watcher.protocol import limits

FIELDS = ["app_id", "app_name", "description", "environment_variables"]
_TIMEOUT_MS = 10_000
# Any other key is not repeated: it may be a whole line that was pasted, with its value.
_LIKE_A_NAME = re.compile(r"[\w .-]{0,64}")


@dataclass(frozen=True)
class HyacApplication:
    app_id: str
    name: str
    description: str
    variables: dict[str, str] = field(repr=False)
    skipped: frozenset[str] = frozenset()


@contextmanager
def connect(url: str, database: str, name: str) -> Iterator[Collection[Document]]:
    try:
        client: MongoClient[Document] = MongoClient(url, serverSelectionTimeoutMS=_TIMEOUT_MS)
        chosen = client[database] if database else client.get_default_database()
    except (ConfigurationError, ValueError) as error:
        if isinstance(error.__cause__, DNSException):
            raise Refusal("DNS has no answer for the source's host.") from None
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


def parse(document: Document, skip: Container[str] = ()) -> HyacApplication:
    if not _is_id(document.get("app_id")):
        raise Refusal(f"app_id is missing, or does not match {APP_ID_PATTERN}.")
    name, description = (document.get(name) or "" for name in ("app_name", "description"))
    if not isinstance(name, str) or not isinstance(description, str):
        raise Refusal("app_name and description must be text.")
    entries = document.get("environment_variables")
    if not isinstance(entries, list | None):
        raise Refusal("environment_variables must be a list, or null.")
    # Of a repeated key the last wins, as it does in Hyac's own processes.
    variables, skipped = {}, set()
    for index, entry in enumerate(entries or ()):
        place = f"environment_variables[{index}]"
        if not isinstance(entry, dict) or not isinstance(entry.get("key"), str):
            raise Refusal(f"{place} has no key.")
        if entry["key"] in skip:
            skipped.add(entry["key"])
        else:
            variables[entry["key"]] = _value(place, entry["key"], entry.get("value"))
    return HyacApplication(document["app_id"], name, description, variables, frozenset(skipped))


def _is_id(app_id: object) -> bool:
    return isinstance(app_id, str) and bool(re.fullmatch(APP_ID_PATTERN, app_id))


def _value(place: str, key: str, value: object) -> str:
    if problem := limits.key_problem(key):
        cause = f"{place}: {problem}"
    # A whole number has one spelling. A boolean or a fraction has several.
    elif isinstance(value, bool) or not isinstance(value, str | int):
        cause = f"{place}: the value of {key} is not text"
    elif problem := limits.value_problem(str(value)):
        cause = f"{key}: {problem}"
    else:
        return str(value)
    name = shlex.quote(key) if _LIKE_A_NAME.fullmatch(key) else "NAME"
    raise Refusal(f"{cause}. To leave it out: --skip-key={name}")
