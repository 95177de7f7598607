"""A MariaDB server in a temporary folder."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import pymysql
from pymysql.constants import CLIENT

from .process import HOST, ServerMissing, ServerProcess, free_port


class MariaDbServer:
    host = HOST
    user = "ekg"
    password = "maria;db {test} pässword"
    options = (
        *("--innodb-log-file-size=16M", "--innodb-buffer-pool-size=64M", "--innodb-file-per-table=0"),
        *("--debug-no-sync", "--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0"),
    )

    binlog_options = ("--log-bin=binlog", "--binlog-format=ROW", "--binlog-row-metadata=FULL", "--log-slave-updates")

    def __init__(self, tls=(), options=()):
        """`tls` are the files of its certificate, its key and its clients' CA. `options` are further ones."""
        self._further = options
        self._tls = [f"--ssl-{name}={file}" for name, file in zip(("cert", "key", "ca"), tls, strict=False)]
        path = f"{os.environ.get('PATH', '')}:/usr/sbin"
        self._install, self._server = (shutil.which(name, path=path) for name in ("mariadb-install-db", "mariadbd"))
        if not (self._install and self._server):
            raise ServerMissing("MariaDB's server is not installed. Run: apt-get install mariadb-server")

    def __enter__(self):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ekg-mariadb-")))
            account = ["--user=root"] if os.geteuid() == 0 else []
            options = ["--no-defaults", f"--datadir={folder / 'data'}", *account, *self.options]
            self._make_data_folder(options)
            (folder / "init.sql").write_text(
                f"SET NAMES utf8mb4, sql_log_bin = 0;\nCREATE USER {self.user} IDENTIFIED BY '{self.password}';\n"
                f"GRANT ALL ON *.* TO {self.user} WITH GRANT OPTION;\n",
                encoding="utf-8",
            )
            self.port = free_port()
            options += [f"--bind-address={HOST}", f"--port={self.port}", f"--socket={folder / 'socket'}"]
            options += [f"--init-file={folder / 'init.sql'}", "--skip-name-resolve", "--character-set-server=utf8mb4"]
            process = ServerProcess(
                [self._server, *options, *self._further, *(self._tls or ["--skip-ssl"])],
                folder / "server.log",
                lambda: self.connect().close(),
                pymysql.OperationalError,
            )
            stack.callback(process.stop, signal.SIGKILL)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _make_data_folder(self, options):
        subprocess.run([self._install, *options, "--skip-test-db"], stdout=subprocess.DEVNULL, check=True)

    def replicate(self, primary):
        """Become its replica, from the start of its binary log."""
        login = self._replication_login(primary, "MASTER")
        self.run(None, f"CHANGE MASTER TO {login}, MASTER_USE_GTID = slave_pos; START REPLICA")

    def promote(self):
        self.run(None, "STOP REPLICA; RESET REPLICA ALL")

    def _replication_login(self, primary, word):
        primary.run(None, "SET sql_log_bin = 0; CREATE USER copier IDENTIFIED BY 'copy'; GRANT ALL ON *.* TO copier")
        return f"{word}_HOST = '{HOST}', {word}_PORT = {primary.port}, {word}_USER = 'copier', {word}_PASSWORD = 'copy'"

    def create_database(self):
        """The name of a new, empty database."""
        name = f"db_{uuid.uuid4().hex[:12]}"
        self.run(None, f"CREATE DATABASE {name}")
        return name

    def connect(self, database=None):
        """A connection in autocommit, which takes scripts. The caller closes it."""
        login = {"host": self.host, "port": self.port, "user": self.user, "password": self.password.encode()}
        login["ssl_disabled"] = True  # Loading the system's certificates takes longer than most tests.
        return pymysql.connect(**login, database=database, autocommit=True, client_flag=CLIENT.MULTI_STATEMENTS)

    def run(self, database, script):
        with closing(self.connect(database)) as connection, connection.cursor() as cursor:
            cursor.execute(script)
            while cursor.nextset():
                pass
