"""A MySQL server from conda-forge, in a temporary folder."""

import subprocess

from .conda import bin_folder
from .mariadb import MariaDbServer


class MySqlServer(MariaDbServer):
    options = (
        *("--innodb-redo-log-capacity=16M", "--innodb-buffer-pool-size=64M", "--innodb-file-per-table=0"),
        *("--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0"),
        *("--mysqlx=OFF", "--skip-log-bin", "--performance-schema=OFF"),
    )
    binlog_options = ("--log-bin=binlog", "--binlog-row-metadata=FULL", "--gtid-mode=ON", "--enforce-gtid-consistency")

    def __init__(self, version, options=()):
        self._further = options
        self._server = bin_folder(f"mysql-server={version}") / "mysqld"
        self._tls = ["--tls-version=TLSv1.3"]

    def replicate(self, primary):
        login = self._replication_login(primary, "SOURCE")
        self.run(None, f"CHANGE REPLICATION SOURCE TO {login}, SOURCE_AUTO_POSITION = 1, SOURCE_SSL = 1; START REPLICA")

    def _make_data_folder(self, options):
        subprocess.run([self._server, *options, "--initialize-insecure"], capture_output=True, check=True)
