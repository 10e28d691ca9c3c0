from typing import Any, NoReturn

from django.db import models


class AppendOnlyError(Exception):
    pass


def _refuse(*_args: Any, **_kwargs: Any) -> NoReturn:
    raise AppendOnlyError("History cannot be edited or deleted.")


class _AppendOnlyRows(models.QuerySet[Any]):
    update = delete = bulk_update = _refuse


class AppendOnly(models.Model):
    """A row that the ORM will insert, and never change."""

    objects = _AppendOnlyRows.as_manager()
    delete = _refuse

    class Meta:
        abstract = True

    def save(self, *_args: Any, **kwargs: Any) -> None:
        if not self._state.adding:
            _refuse()
        super().save(**{**kwargs, "force_insert": True})
