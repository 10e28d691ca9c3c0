"""Which collections a backup holds: those of every model that does not opt out."""

from collections.abc import Iterable
from typing import Any

from django.apps import apps

from envvars.backup import lease
from runtime_watcher.protocol.published import COLLECTION as PUBLISHED

# Sessions and lockouts pass. The rest is Django's own, made anew by `migrate`.
_APPS_LEFT_OUT = {"admin", "auth", "axes", "contenttypes", "sessions"}


def collections() -> list[str]:
    """A model whose rows are not worth keeping sets `backed_up = False`."""
    return sorted({model._meta.db_table for model in _models() if _is_backed_up(model)})


def unclaimed(names: Iterable[str]) -> set[str]:
    """Those that are ours and have no model, as when a migration that renames one is due."""
    claimed = {PUBLISHED, lease.COLLECTION, *(model._meta.db_table for model in _models())}
    return {name for name in names if name.startswith("hyac_")} - claimed


def _models() -> list[Any]:
    return apps.get_models(include_auto_created=True)


def _is_backed_up(model: Any) -> bool:
    related = [field.related_model for field in model._meta.concrete_fields if field.is_relation]
    return getattr(model, "backed_up", True) and all(
        each._meta.app_label not in _APPS_LEFT_OUT for each in [model, *related]
    )
