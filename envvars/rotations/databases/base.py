from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from envvars.rotations.databases.reach import Reach, Trouble
from envvars.rotations.databases.urls import Dialect, Url


class Database(ABC):
    """An administrator's connection. Every method is safe to repeat."""

    name: ClassVar[str]
    dialect: ClassVar[Dialect]
    # The base of its driver's errors.
    error: ClassVar[type[Exception]]

    def __init__(self, url: Url, reach: Reach) -> None:
        self.url, self.reach = url, reach

    @staticmethod
    def words(error: Exception) -> str:
        """What an operator needs of a driver's error."""
        return str(error)

    @abstractmethod
    def check(self, users: Sequence[str]) -> None:
        """Raise Trouble unless the users exist and the rights suffice. It changes nothing."""

    @abstractmethod
    def set_password(self, user: str, password: str) -> None:
        """Make this the user's only password, and unlock the user."""

    @abstractmethod
    def accepts(self, user: str, password: str) -> bool:
        """Try the login. False is a refusal of it; any other failure is raised."""

    @abstractmethod
    def connections(self, user: str) -> list[str]:
        """The client's address for each of the user's connections, idle ones included."""

    @abstractmethod
    def lock(self, user: str) -> None:
        """Refuse the user's logins, and discard its password."""

    @abstractmethod
    def is_locked(self, user: str) -> bool:
        """Whether it would be refused whatever password it gave."""

    @abstractmethod
    def disconnect(self, user: str) -> None:
        """End the connections of a locked user."""

    def no_such_user(self, user: str) -> Trouble:
        return Trouble(f"{self.name} has no user {user}", "users")

    def require(self, rights: dict[str, bool]) -> None:
        if missing := [right for right, held in rights.items() if not held]:
            raise Trouble(f"the administrator lacks {', '.join(missing)}")
