"""PgBouncer in transaction mode, in front of a test's PostgreSQL. It stands in for that server in a `Site`."""

import os
import shutil
import signal
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import psycopg2

from .postgres import PostgresServer
from .process import HOST, ServerMissing, ServerProcess, free_port


class PgBouncer:
    host, user, password = HOST, PostgresServer.user, PostgresServer.password
    connect = PostgresServer.connect

    def __init__(self, postgres, settings=None):
        self._program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
        if not self._program:
            raise ServerMissing("PgBouncer is not installed. Run: apt-get install pgbouncer")
        self._postgres = postgres
        self._settings = settings or {}

    def create_database(self, template="template1"):
        with closing(self._postgres.connect()) as connection:
            # The pool keeps its connections to the template, which then cannot be copied.
            ending = "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s"
            connection.cursor().execute(ending, [template])
        return self._postgres.create_database(template)

    def __enter__(self):
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ekg-pgbouncer-")))
            self.port = free_port()
            settings = {"listen_addr": HOST, "listen_port": self.port, "unix_socket_dir": ""}
            settings |= {"pool_mode": "transaction", "auth_type": "scram-sha-256", "auth_file": folder / "users"}
            settings |= {"ignore_startup_parameters": "extra_float_digits", **self._settings}
            (folder / "users").write_text(f'"{self.user}" "{self.password}"\n')
            (folder / "pgbouncer.ini").write_text(
                f"[databases]\n* = host={HOST} port={self._postgres.port}\n[pgbouncer]\n"
                + "".join(f"{name} = {value}\n" for name, value in settings.items())
            )
            account = {}
            if os.geteuid() == 0:  # PgBouncer refuses to run as root.
                account = {"user": "nobody", "extra_groups": []}
                shutil.chown(folder, "nobody")
            process = ServerProcess(
                [self._program, folder / "pgbouncer.ini"],
                folder / "server.log",
                lambda: self.connect().close(),
                psycopg2.OperationalError,
                **account,
            )
            stack.callback(process.stop, signal.SIGKILL)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()
