"""What a server says of its binary log: its settings, its end, and how much of it a snapshot sees."""

from __future__ import annotations

import re
import time
from dataclasses import dataclass

from ekg.sources.mysql.binlog.position import Place, Position
from ekg.sources.threaded_session import ThreadedSession

_COMMIT_SECONDS = 0.5


@dataclass(frozen=True)
class LogEnd:
    place: Place
    gtids: str = ""
    only_databases: str = ""
    ignored_databases: str = ""

    def holds(self, database: str) -> bool:
        """Whether binlog-do-db and binlog-ignore-db let its changes into the log."""
        if self.only_databases:
            return f",{database}," in f",{self.only_databases},"
        return f",{database}," not in f",{self.ignored_databases},"


class Server:
    """It holds the settings as they were when it was made."""

    def __init__(self, session: ThreadedSession) -> None:
        self._ask = session.read_catalog
        self._settings: dict[str, str] = dict(self._ask("binlog_settings"))
        self.is_mariadb = "mariadb" in self._settings["version"].lower()
        self.identity = self._settings.get("server_uuid") or self._settings["server_id"]

    def missing_settings(self) -> list[str]:
        """Each as the statement or the option that sets it."""
        settings = self._settings
        keep = "SET GLOBAL" if self.is_mariadb else "SET PERSIST"
        needed = {
            "log_bin": ("ON", "the option log_bin (restart the server with it)"),
            "binlog_format": ("ROW", f"{keep} binlog_format = 'ROW'"),
            "binlog_row_metadata": ("FULL", f"{keep} binlog_row_metadata = 'FULL'"),
        }
        if not self.is_mariadb:
            needed["gtid_mode"] = "ON", "the options gtid_mode=ON and enforce_gtid_consistency=ON"
        # Without it, the changes that come from other servers are not logged.
        if not self.is_mariadb or settings.get("gtid_slave_pos") or settings.get("wsrep_on") == "ON":
            name = "log_replica_updates" if "log_replica_updates" in settings else "log_slave_updates"
            needed[name] = "ON", f"the option {name}=ON"
        return [fix for name, (value, fix) in needed.items() if settings.get(name) != value]

    def end(self) -> LogEnd:
        """Where the log ends. Its last transactions may not be visible yet."""
        version = tuple(map(int, re.findall(r"\d+", self._settings["version"])[:2]))
        (row,) = self._ask("binlog_master_status" if self.is_mariadb or version < (8, 2) else "binlog_status")
        gtids = self._settings["gtid_binlog_pos"] if self.is_mariadb else row[4].replace("\n", "")
        return LogEnd(Place.at(row[0], int(row[1])), gtids, row[2], row[3])

    def committed_end(self) -> LogEnd:
        """One statement, whose result changes whenever a commit becomes visible."""
        if not self.is_mariadb:
            return self.end()
        status = {name.lower(): value for name, value in self._ask("binlog_snapshot")}
        return LogEnd(Place.at(status["binlog_snapshot_file"], int(status["binlog_snapshot_position"])))

    def wait_for_commits(self) -> bool:
        """Whether all that came before the last `committed_end` is visible now. A commit may be waiting for a replica.

        MySQL has no position for that, but a session owns its GTID from before it is logged until it is visible.
        """
        if self.is_mariadb:
            return True
        deadline, owned = time.monotonic() + _COMMIT_SECONDS, self._owned_gtids()
        while owned and time.monotonic() < deadline:
            time.sleep(0.002)
            owned &= self._owned_gtids()
        return not owned

    def prepared_xids(self) -> set[str]:
        """MariaDB moves its position before an XA COMMIT is visible, and lists the transaction until then."""
        rows = self._ask("binlog_prepared") if self.is_mariadb else ()
        return {f"x'{data[:size].hex()}',x'{data[size:].hex()}',{kind}" for kind, size, _, data in rows}

    def has_executed(self, position: Position) -> bool:
        if not self.is_mariadb:
            return bool(self._ask("binlog_has_executed", position.gtids)[0][0])
        now = _last_by_domain(self._settings["gtid_binlog_pos"])
        return all(now.get(domain, 0) >= last for domain, last in _last_by_domain(position.gtids).items())

    def bytes_after(self, place: Place) -> int | None:
        """None if its file is gone."""
        sizes = {Place.at(row[0], 0).number: int(row[1]) for row in self._ask("binlog_files")}
        later = sum(size for number, size in sizes.items() if number >= place.number)
        return max(later - place.offset, 0) if place.number in sizes else None

    def _owned_gtids(self) -> set[str]:
        return set(re.findall(r"\d+#\d+", self._ask("binlog_owned")[0][0]))


def _last_by_domain(gtids: str) -> dict[str, int]:
    return {domain: int(number) for domain, number in re.findall(r"(\d+)-\d+-(\d+)", gtids)}
