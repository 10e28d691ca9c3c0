import re
import secrets
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import pymysql
from pymysql.constants import ER

from envvars.rotations.databases import mysql_digest
from envvars.rotations.databases.base import Database
from envvars.rotations.databases.reach import Reach, tls
from envvars.rotations.databases.urls import Dialect, Url

_ACCOUNT_LOCKED = 3118
_COLUMNS = "Host, plugin, account_locked"
_GLOBAL_GRANT = re.compile(r"GRANT ([A-Z_, ]+) ON \*\.\* TO ")


class MySQL(Database):
    """A user is every account of that name, whatever its host."""

    name = "MySQL"
    error = pymysql.MySQLError
    dialect = Dialect(3306, {"ssl-mode": ("disabled", "preferred", "required", "verify_identity")})

    def __init__(self, url: Url, reach: Reach) -> None:
        super().__init__(url, reach)
        self._admin = reach.cleanup.enter_context(closing(self._connect(url.user, url.password)))

    @staticmethod
    def words(error: Exception) -> str:
        return str(error.args[-1])

    def check(self, users: Sequence[str]) -> None:
        self._require("CREATE USER", "PROCESS", "CONNECTION_ADMIN")
        for user in users:
            self._accounts(user)

    def set_password(self, user: str, password: str) -> None:
        self._alter(user, password, "UNLOCK")

    def accepts(self, user: str, password: str) -> bool:
        try:
            self._connect(user, password, self.url.database).close()
        except pymysql.OperationalError as error:
            if error.args[0] not in (ER.ACCESS_DENIED_ERROR, _ACCOUNT_LOCKED):
                raise
            return False
        return True

    def connections(self, user: str) -> list[str]:
        return [address for _, address in self._sessions(user)]

    def lock(self, user: str) -> None:
        self._alter(user, f"Aa0-{secrets.token_urlsafe(32)}", "LOCK")

    def is_locked(self, user: str) -> bool:
        return all(locked == "Y" for *_, locked in self._accounts(user))

    def disconnect(self, user: str) -> None:
        for number, _ in self._sessions(user):
            try:
                self._rows("KILL CONNECTION %s", number)
            except pymysql.MySQLError as error:
                if error.args[0] != ER.NO_SUCH_THREAD:
                    raise

    def _sessions(self, user: str) -> list[tuple[int, str]]:
        # Without this right the list is empty, which would pass for proof.
        self._require("PROCESS")
        return [(row[0], row[2]) for row in self._rows("SHOW PROCESSLIST") if row[1] == user]

    def _alter(self, user: str, password: str, state: str) -> None:
        clauses, values = [], []
        for host, plugin, _ in self._accounts(user):
            # A second password, left by a rotation by hand, outlives every change of the first.
            self._rows("ALTER USER %s@%s DISCARD OLD PASSWORD", user, host)
            digested = plugin == mysql_digest.PLUGIN
            clauses.append(f"%s@%s IDENTIFIED {f'WITH {plugin} AS' if digested else 'BY'} %s")
            values += [user, host, mysql_digest.of(password) if digested else password]
        self._rows(f"ALTER USER {', '.join(clauses)} ACCOUNT {state}", *values)

    def _accounts(self, user: str) -> Sequence[Any]:
        try:
            found = self._rows(f"SELECT {_COLUMNS} FROM mysql.user WHERE User = %s", user)
        except pymysql.OperationalError as error:
            denied = error.args[0] in (ER.TABLEACCESS_DENIED_ERROR, ER.COLUMNACCESS_DENIED_ERROR)
            self.require({f"SELECT (User, {_COLUMNS}) on mysql.user": not denied})
            raise
        if not found:
            raise self.no_such_user(user)
        return found

    def _require(self, *rights: str) -> None:
        grants = [_GLOBAL_GRANT.match(line) for (line,) in self._rows("SHOW GRANTS")]
        held = {right.strip() for grant in grants if grant for right in grant[1].split(",")}
        if "SUPER" in held:
            held.add("CONNECTION_ADMIN")
        self.require({right: bool(held & {right, "ALL PRIVILEGES"}) for right in rights})

    def _rows(self, query: str, *values: object) -> Sequence[Any]:
        self.reach.seconds_left()
        cursor = self._admin.cursor()
        cursor.execute(query, values)
        return list(cursor.fetchall())

    def _connect(self, user: str, password: str, database: str = "") -> "pymysql.Connection[Any]":
        [host], mode = self.url.hosts, self.url.options.get("ssl-mode", "preferred")
        connection = pymysql.Connection(
            host=host[0],
            user=user,
            password=password.encode(),
            database=database or None,
            ssl=None if mode in ("disabled", "preferred") else tls(mode == "verify_identity"),
            ssl_disabled=mode == "disabled",
            autocommit=True,
            defer_connect=True,
        )
        connection.connect(self.reach.dial(host))
        return connection
