import hashlib
import socket
from collections.abc import Sequence
from typing import Any

import redis
from redis.exceptions import NoPermissionError

from envvars.rotations.databases.base import Database
from envvars.rotations.databases.reach import Reach, Trouble, tls
from envvars.rotations.databases.urls import Dialect, Url

_NOBODYS_ID = str(2**62)


class Redis(Database):
    name = "Redis"
    error = redis.RedisError
    dialect = Dialect(6379, {"ssl_cert_reqs": ("required", "none")})

    def __init__(self, url: Url, reach: Reach) -> None:
        super().__init__(url, reach)
        self._admin = self._connect(url.user, url.password)

    def check(self, users: Sequence[str]) -> None:
        for user in users:
            # With no rule, and with an id that no client has, these change nothing.
            self._set(user)
            self._ask("CLIENT KILL", "USER", user, "ID", _NOBODYS_ID)
            self.connections(user)
        role, *replication = self._ask("ROLE")
        if (
            role != "master"
            or replication[1]
            or "cluster_enabled:1" in self._ask("INFO", "cluster")
        ):
            raise Trouble("this Redis is one of several, and Redis does not replicate its users")
        self._save()

    def set_password(self, user: str, password: str) -> None:
        self._set(user, "resetpass", f"#{hashlib.sha256(password.encode()).hexdigest()}", "on")
        self._save()

    def accepts(self, user: str, password: str) -> bool:
        try:
            self._connect(user, password).disconnect()
        except redis.AuthenticationError:
            return False
        return True

    def connections(self, user: str) -> list[str]:
        lines = self._ask("CLIENT LIST").splitlines()
        clients = [dict(pair.partition("=")[::2] for pair in line.split(" ")) for line in lines]
        return [client["addr"] for client in clients if client["user"] == user]

    def lock(self, user: str) -> None:
        self._set(user, "off", "resetpass")
        self._save()

    def is_locked(self, user: str) -> bool:
        fields = self._user(user)
        return "off" in fields[fields.index("flags") + 1]

    def disconnect(self, user: str) -> None:
        self._ask("CLIENT KILL", "USER", user)

    def _set(self, user: str, *rules: str) -> None:
        # SETUSER would make a user that is missing.
        self._user(user)
        self._ask("ACL SETUSER", user, *rules)

    def _user(self, user: str) -> list[Any]:
        """Names and values, in turn."""
        if not (fields := self._ask("ACL GETUSER", user)):
            raise self.no_such_user(user)
        return list(fields)

    def _save(self) -> None:
        """To its ACL file or else its configuration file, or a restart would undo the change."""
        if self._saves_by("ACL SAVE", "not configured to use an ACL file"):
            return
        # Redis writes names there unescaped, and does not start again if one has a quote.
        if not any({*user} & {*"'\""} for user in self._ask("ACL USERS")):
            self._saves_by("CONFIG REWRITE", "without a config file")

    def _saves_by(self, command: str, if_no_file: str) -> bool:
        try:
            self._ask(command)
        except redis.ResponseError as error:
            if if_no_file not in str(error):
                raise Trouble(f"Redis cannot save its users ({command}: {error})") from None
            return False
        return True

    def _ask(self, command: str, *arguments: str) -> Any:
        self.reach.seconds_left()
        self._admin.send_command(command, *arguments)
        try:
            return self._admin.read_response()
        except NoPermissionError:
            self.require({f"+{command.lower().replace(' ', '|')}": False})

    def _connect(self, user: str, password: str) -> Any:
        [host] = self.url.hosts
        line = self.reach.dial(host)
        if self.url.scheme == "rediss":
            context = tls(self.url.options.get("ssl_cert_reqs") != "none")
            line = context.wrap_socket(line, server_hostname=host[0])
        connection: Any = _Dialled(  # type: ignore[no-untyped-call]
            host=host[0],
            port=host[1],
            username=user if password else None,
            password=password or None,
            protocol=2,
            decode_responses=True,
            encoding_errors="replace",
            socket_timeout=self.reach.seconds_left(),
        )
        connection.line = self.reach.cleanup.enter_context(line)
        connection.connect()
        return connection


class _Dialled(redis.Connection):
    """On a socket that is open already."""

    line: socket.socket

    def _connect(self) -> socket.socket:
        return self.line
