"""The databases whose logins can be rotated, behind the one interface of `base.Database`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from applications.errors import Invalid
from envvars.rotations.databases import urls
from envvars.rotations.databases.base import Database
from envvars.rotations.databases.mongodb import MongoDB
from envvars.rotations.databases.mysql import MySQL
from envvars.rotations.databases.postgresql import PostgreSQL
from envvars.rotations.databases.reach import Reach, Trouble
from envvars.rotations.databases.redis import Redis

__all__ = ["Database", "Trouble", "opened", "read"]

_DRIVERS: dict[str, type[Database]] = {
    "postgresql": PostgreSQL,
    "postgres": PostgreSQL,
    "mysql": MySQL,
    "mongodb": MongoDB,
    "redis": Redis,
    "rediss": Redis,
}
_LONGEST_CAUSE = 300


def read(text: str) -> tuple[type[Database], urls.Url]:
    """An administrator's URL and its driver. A refusal repeats nothing that may be secret."""
    driver = _DRIVERS.get(text.strip().partition("://")[0].lower())
    if not driver:
        raise Invalid({"url": "it must start with postgresql://, mysql://, mongodb:// or redis://"})
    return driver, urls.parse(text, driver.dialect)


@contextmanager
def opened(text: str, ends: float, *secrets: str) -> Iterator[Database]:
    """The database, as its administrator, until `ends` on the monotonic clock.

    Whatever goes wrong in the block comes out as Trouble, with no password and none of `secrets`.
    """
    driver, url = read(text)
    with ExitStack() as cleanup:
        reach = Reach(ends, cleanup)
        try:
            yield driver(url, reach)
            return
        except Trouble as trouble:
            cause, field = str(trouble), trouble.field
        except Exception as error:  # noqa: BLE001 (another protocol's bytes can raise anything)
            cause, field = _cause(driver, error, reach.is_over), "url"
    for secret in filter(None, [url.password, *secrets]):
        cause = cause.replace(secret, "***")
    raise Trouble(" ".join(cause.split())[:_LONGEST_CAUSE].rstrip("."), field)


def _cause(driver: type[Database], error: Exception, late: bool) -> str:
    if late or isinstance(error, TimeoutError):
        return f"{driver.name} did not answer in time"
    if isinstance(error, OSError):
        return f"{driver.name} cannot be reached: {error.strerror or error}"
    if isinstance(error, driver.error):
        return f"{driver.name}: {driver.words(error)}"
    return f"the answer was not that of {driver.name} ({type(error).__name__})"
