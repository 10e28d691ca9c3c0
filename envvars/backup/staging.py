"""A scratch database beside the live one, in which a restore is made ready."""

import contextlib
from collections.abc import Iterator
from typing import Any

from django.db import connections
from django.db.migrations.executor import MigrationExecutor
from pymongo.database import Database
from pymongo.errors import PyMongoError

from applications import database
from applications.database import Document
from envvars.backup import rows
from envvars.backup.archive import BadBackup, Manifest, Reader
from envvars.models import Variable
from envvars.progress import Progress


class Staging:
    def __init__(self) -> None:
        live: Any = connections["default"]
        self._connection = live.copy()
        self._connection.settings_dict["NAME"] += "_restore"
        self.database: Database[Document] = self._connection.database

    def drop(self) -> None:
        self.database.client.drop_database(self.database)

    @contextlib.contextmanager
    def as_default(self) -> Iterator[None]:
        """Points this thread's models, migrations and services at the scratch database."""
        live, connections["default"] = connections["default"], self._connection
        try:
            yield
        finally:
            connections["default"] = live

    def load(self, reader: Reader, progress: Progress) -> None:
        """Fill it from a backup, and bring that up to this release's migrations."""
        applied = reader.manifest.migrations
        with self.as_default():
            older = [step for step in _plan() if _name(step) in applied]
            outdated = len(older) < len(_plan())
            if outdated:
                progress.begin("Preparing for a backup from an older release")
                _migrate(older)
                self._empty()
            else:
                database.collection(Variable).create_index("application_id")
            progress.begin("Loading the backup", reader.manifest.rows)
            for name, documents in reader:
                loaded = rows.split(documents)
                self.database[name].insert_many(loaded)
                progress.advance(len(loaded))
            if outdated:
                progress.begin("Migrating the backup")
                _migrate([step for step in _plan() if _name(step) not in applied])

    def _empty(self) -> None:
        """The backup has its own copy of any rows that the migrations made."""
        for name in self.database.list_collection_names(filter={"name": {"$regex": "^hyac_"}}):
            self.database[name].delete_many({})


@contextlib.contextmanager
def scratch() -> Iterator[Staging]:
    staging = Staging()
    staging.drop()
    try:
        yield staging
    finally:
        # If MongoDB is away, the next restore drops it.
        with contextlib.suppress(PyMongoError):
            staging.drop()


def check_not_newer(manifest: Manifest) -> None:
    loader = MigrationExecutor(connections["default"]).loader
    replaced = {old for migration in loader.replacements.values() for old in migration.replaces}
    if unknown := sorted(manifest.migrations - {*loader.disk_migrations, *replaced}):
        raise BadBackup(
            f"is from a newer release: this one lacks the migration {'.'.join(unknown[0])}. "
            "Upgrade first"
        )


def _plan() -> list[Any]:
    """Every migration of this release, in order."""
    executor = MigrationExecutor(connections["default"])
    return executor.migration_plan(executor.loader.graph.leaf_nodes(), clean_start=True)


def _name(step: Any) -> tuple[str, str]:
    migration, _backwards = step
    return migration.app_label, migration.name


def _migrate(plan: list[Any]) -> None:
    MigrationExecutor(connections["default"]).migrate([], plan)
