"""Sessions of which the database holds nothing usable.

A row is found by a digest of the cookie, and its data is sealed under a key made from the cookie.
"""

import json
from typing import Any

import pymongo
from django.contrib.sessions.backends import db
from django.utils import timezone
from django.utils.crypto import salted_hmac

from applications.mongo import database
from runtime_watcher.sealing import Key, Keyring, SealError

_OWNER, _NAME = "sign-in", "HYAC_SESSION"


class SessionStore(db.SessionStore):
    def exists(self, session_key: str) -> bool:
        return super().exists(row_key(session_key))

    def delete(self, session_key: str | None = None) -> None:
        if cookie := session_key or self.session_key:
            super().delete(row_key(cookie))

    def load(self) -> dict[str, Any]:
        rows = self.model.objects.filter(expire_date__gt=timezone.now())
        with pymongo.timeout(database.FIRST_QUERY_SECONDS):
            row = rows.filter(session_key=row_key(self.session_key or "")).first()
        if row:
            return self.decode(row.session_data)
        self._session_key = None
        return {}

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        row = super().create_model_instance(data)
        row.session_key = row_key(row.session_key)
        return row

    def encode(self, session_dict: dict[str, Any]) -> str:
        # allauth keeps primary keys here, and ours are ObjectIds.
        return self._keyring().seal(json.dumps(session_dict, default=str), _OWNER, _NAME)

    def decode(self, session_data: str | bytes) -> dict[str, Any]:
        try:
            return dict(json.loads(self._keyring().open(str(session_data), _OWNER, _NAME)))
        except SealError:
            return {}

    def _keyring(self) -> Keyring:
        return Keyring([Key(_derive("session data", self.session_key or ""))])


def row_key(cookie: str) -> str:
    """The `session_key` of this cookie's row."""
    return _derive("session row", cookie).hex()[:40]


def _derive(purpose: str, cookie: str) -> bytes:
    return salted_hmac(purpose, cookie, algorithm="sha256").digest()
