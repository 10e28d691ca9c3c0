"""A real MySQL for tests."""

import getpass

import pymysql

from hyac_site.stack.child import Child
from hyac_site.stack.ports import HOST
from hyac_site.stack.programs import Program, locate

MYSQL = Program("mysqld", "mysql-server=9", oldest=(8, 0))


class Mysql(Child):
    """Its root has no password."""

    def __init__(self, folder, port, options=()):
        self.port, self._data = port, folder / "data"
        self._program = [locate(MYSQL), "--no-defaults", f"--datadir={self._data}"]
        self._program += [f"--user={getpass.getuser()}", "--performance-schema=OFF"]
        self._program += ["--skip-log-bin", "--innodb-doublewrite=OFF", "--secure-file-priv=NULL"]
        self._program += ["--innodb-buffer-pool-size=32M", "--innodb-redo-log-capacity=8M"]
        self._program += ["--auto-generate-certs=OFF"]
        self._program += ["--sha256-password-auto-generate-rsa-keys=OFF"]
        serving = [f"--bind-address={HOST}", f"--port={port}", "--socket=", "--mysqlx=OFF"]
        super().__init__("MySQL", [*self._program, *serving, *options], folder / "mysql.log")

    def client(self, user="root", password="", **options):
        login = {"user": user, "password": password, "ssl_disabled": True}
        return pymysql.connect(host=HOST, port=self.port, autocommit=True, **login, **options)

    def start(self):
        if not self._data.exists():
            Child("MySQL's set-up", [*self._program, "--initialize-insecure"], self.log).run()
        self.spawn()
        self.wait_for(self._answers)

    def _answers(self):
        try:
            with self.client():
                return True
        except pymysql.OperationalError:
            return False
