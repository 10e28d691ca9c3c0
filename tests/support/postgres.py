"""A real PostgreSQL for tests."""

import os
from pathlib import Path

from hyac_site.stack.child import Child
from hyac_site.stack.ports import HOST
from hyac_site.stack.programs import Program, locate

POSTGRES = Program("postgres", "postgresql=18", oldest=(16, 0))
SUPERUSER = "postgres"
# Hashing passwords is most of what a login costs.
QUICK_LOGINS = ["scram_iterations=1"]


class Postgres(Child):
    """Every login but the superuser's needs its password."""

    def __init__(self, folder, port, settings=()):
        self.port, self._data = port, folder / "data"
        self._bin = Path(locate(POSTGRES)).resolve().parent
        # PostgreSQL will not run as root. This gives root another name, and the same files.
        self._as_user = ["unshare", "--map-user=nobody"] if os.geteuid() == 0 else []
        settings = [f"listen_addresses={HOST}", "unix_socket_directories=", "fsync=off", *settings]
        command = [self._bin / "postgres", "-D", self._data, "-p", str(port)]
        command += [f"--{setting}" for setting in settings]
        super().__init__("PostgreSQL", [*self._as_user, *command], folder / "postgres.log")

    def url(self, user=SUPERUSER, password="", database="postgres"):
        login = f"{user}:{password}" if password else user
        return f"postgresql://{login}@{HOST}:{self.port}/{database}"

    def client(self, *login, **options):
        import psycopg

        return psycopg.connect(self.url(*login, **options), autocommit=True)

    def start(self):
        if not self._data.exists():
            initdb = [self._bin / "initdb", "-D", self._data, "-U", SUPERUSER, "--no-sync"]
            Child("initdb", [*self._as_user, *initdb, "-E", "UTF8"], self.log).run()
            rules = [f"host all {SUPERUSER} all trust", "host all all all scram-sha-256"]
            (self._data / "pg_hba.conf").write_text("\n".join(rules) + "\n")
        self.spawn()
        self.wait_for(self._answers)

    def _answers(self):
        import psycopg

        try:
            with self.client():
                return True
        except psycopg.OperationalError:
            return False
