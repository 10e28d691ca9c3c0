import logging
from collections.abc import Callable, Iterable
from typing import Any

from applications.mongo import errors as mongo_errors

logger = logging.getLogger(__name__)


def each(pks: Iterable[Any], step: Callable[[Any], None]) -> None:
    """Run a sweep's step for each row. One that fails is logged and left for the next sweep."""
    for pk in pks:
        try:
            step(pk)
        except Exception as error:
            if mongo_errors.is_outage(error):
                raise
            logger.exception("%s failed for %s", step.__module__, pk)
