import math
import os
import re
import ssl
from collections.abc import Sequence
from contextlib import closing
from typing import Any

import psycopg
from psycopg import sql

from envvars.rotations.databases.base import Database
from envvars.rotations.databases.reach import Reach
from envvars.rotations.databases.urls import Dialect, Url, shown

# libpq gives no SQLSTATE for a failed login, and the server may speak another language. So a
# failure is taken for a refusal, unless it is known to be something else.
_NO_VERDICT = re.compile(
    "too many|connection slots|database system is|timeout|closed the connection|server running"
)
_NO_FILE = f"{os.devnull}/none"
_ROLE = "FROM pg_roles WHERE rolname::text = %s"
_SESSIONS = "FROM pg_stat_activity WHERE usename::text = %s"


class PostgreSQL(Database):
    name = "PostgreSQL"
    error = psycopg.Error
    dialect = Dialect(
        5432,
        {
            "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
            "channel_binding": ("disable", "prefer", "require"),
        },
    )

    def __init__(self, url: Url, reach: Reach) -> None:
        super().__init__(url, reach)
        self._admin = self._connect(url.user, url.password)
        reach.cleanup.enter_context(closing(self._admin))
        # The limit keeps a command that waits for a lock from acting after we have given it up.
        limit = math.ceil(1000 * reach.seconds_left())
        self._admin.execute(f"SET search_path = pg_catalog; SET statement_timeout = {limit}")

    @staticmethod
    def words(error: Exception) -> str:
        return str(error).partition("\n")[0].rpartition("failed: ")[2]

    def check(self, users: Sequence[str]) -> None:
        rights = {}
        for user in users:
            if not self._rows(f"SELECT 1 {_ROLE}", user):
                raise self.no_such_user(user)
            rights[f"CREATEROLE with the ADMIN option on {user}"] = self._may_alter(user)
        for role in "pg_read_all_stats", "pg_signal_backend":
            rights[role] = self._rows("SELECT pg_has_role(%s, 'USAGE')", role)[0][0]
        self.require(rights)

    def set_password(self, user: str, password: str) -> None:
        encrypt = self._admin.pgconn.encrypt_password
        digest = encrypt(password.encode(), user.encode(), b"scram-sha-256").decode()
        self._alter(user, sql.SQL("LOGIN PASSWORD {}").format(digest))

    def accepts(self, user: str, password: str) -> bool:
        try:
            self._connect(user, password).close()
        except psycopg.OperationalError as error:
            if _NO_VERDICT.search(str(error)):
                raise
            return False
        return True

    def connections(self, user: str) -> list[str]:
        rows = self._rows(f"SELECT host(client_addr), client_port {_SESSIONS}", user)
        return [shown(row) if row[0] else "a local socket" for row in rows]

    def lock(self, user: str) -> None:
        self._alter(user, sql.SQL("NOLOGIN PASSWORD NULL"))

    def is_locked(self, user: str) -> bool:
        return not self._rows(f"SELECT 1 {_ROLE} AND rolcanlogin", user)

    def disconnect(self, user: str) -> None:
        self._rows(f"SELECT pg_terminate_backend(pid) {_SESSIONS}", user)

    def _may_alter(self, user: str) -> bool:
        """By trying, since the rules differ between versions and between providers."""
        try:
            with self._admin.transaction(force_rollback=True):
                self.lock(user)
        except psycopg.errors.InsufficientPrivilege:
            return False
        return True

    def _alter(self, user: str, how: sql.Composable) -> None:
        self.reach.seconds_left()
        self._admin.execute(sql.SQL("ALTER ROLE {} {}").format(sql.Identifier(user), how))

    def _rows(self, query: str, *values: str) -> list[Any]:
        self.reach.seconds_left()
        return self._admin.execute(query, values).fetchall()

    def _connect(self, user: str, password: str) -> psycopg.Connection[Any]:
        [host], options = self.url.hosts, self.url.options
        mode = options.get("sslmode", "prefer")
        authorities = ssl.get_default_verify_paths().cafile or "system"
        connection = psycopg.connect(
            host=host[0],
            hostaddr=self.reach.address(host),
            port=host[1],
            dbname=self.url.database or "postgres",
            user=user,
            password=password,
            sslmode=mode,
            sslrootcert=authorities if mode.startswith("verify") else _NO_FILE,
            channel_binding=options.get("channel_binding", "prefer"),
            # Nobody borrows the password file, certificate or Kerberos ticket of this machine.
            passfile=_NO_FILE,
            sslcertmode="disable",
            gssencmode="disable",
            require_auth="none,password,md5,scram-sha-256",
            application_name="hyac-env",
            client_encoding="UTF8",
            connect_timeout=math.ceil(self.reach.seconds_left()),
            autocommit=True,
        )
        self.reach.watch(connection.fileno())
        return connection
