"""What a data source tells its driver, read without connecting."""

from __future__ import annotations

import re
from contextlib import suppress
from importlib import import_module
from typing import Any

from ekg.model.mapping import DataSource

_FAMILIES = {
    **dict.fromkeys(("psycopg2", "psycopg"), "postgresql"),
    **dict.fromkeys(("sqlite3", "duckdb", "files"), "file"),
}
_ODBC_DRIVERS = {
    "postgresql": "postgres|psqlodbc",
    "mariadb": "mariadb|maodbc",
    "mysql": "mysql|myodbc",
    "freetds": "freetds|tdsodbc",
    "sqlserver": "sql server|msodbcsql|^$",
}
# For these drivers, this switch verifies the host name too, which its name does not say.
_IMPLIES_VERIFY_FULL = {"mariadb": "ssl_verify_cert", "jdbc:postgresql": "ssl"}


def driver_family(source: DataSource) -> str:
    """The driver_module, or else `postgresql`, `file`, or for ODBC and JDBC a name such as `odbc:mariadb`."""
    if source.driver_module == "jdbc":
        return ":".join(str(source.extra_params.get("url", "jdbc:")).split(":")[:2])
    if source.driver_module == "pyodbc":
        name = odbc_driver(source).rpartition("/")[2]
        return "odbc:" + next((key for key, sign in _ODBC_DRIVERS.items() if re.search(sign, name, re.IGNORECASE)), "")
    return _FAMILIES.get(source.driver_module, source.driver_module)


def odbc_driver(source: DataSource) -> str:
    """The ODBC driver's name or file. It is empty if none is given, which means Microsoft's newest."""
    given = {name.lower(): str(value).strip("{}") for name, value in source.extra_params.items()}
    if "dsn" not in given:
        return given.get("driver", "")
    with suppress(ImportError):
        for name, driver in import_module("pyodbc").dataSources().items():
            if name.lower() == given["dsn"].lower() and driver:
                return str(driver)
    return "unknown"


def options_of(source: DataSource) -> dict[str, Any]:
    """The extra_params, together with the options that are inside their connection strings and URLs."""
    options: dict[str, Any] = source.extra_params | url_options(source)
    family = driver_family(source)
    if isinstance(options.get("ssl"), dict):
        if family == "pymysql" and options["ssl"].keys() & {"ca", "capath"}:
            options["ssl_check_hostname"] = True
        options |= {f"ssl_{name}": value for name, value in options.pop("ssl").items()}
    if str(options.get(_IMPLIES_VERIFY_FULL.get(family, ""))).lower() in ("true", "1"):
        options.setdefault("sslmode", "verify-full")
    if family == "oracledb":
        return options | _oracle_options(source)
    if "postgresql" in family:
        from psycopg2 import ProgrammingError, extensions

        for name, value in source.extra_params.items():
            if name.lower() in (("dsn", "conninfo") if family == "postgresql" else ("pqopt",)):
                with suppress(ProgrammingError):
                    options = extensions.parse_dsn(str(value)) | options
    return options


def url_options(source: DataSource) -> dict[str, str]:
    url = str(source.extra_params.get("url", "")) if source.driver_module == "jdbc" else ""
    return dict(re.findall(r"[?&;(,]\s*([\w.]+)\s*=\s*([^&;(),]*)", url))


def _oracle_options(source: DataSource) -> dict[str, Any]:
    extra = source.extra_params
    alias = None if source.host or "sid" in extra else source.database_name
    if not (dsn := extra.get("dsn") or alias):
        return {}
    with suppress(ImportError):
        oracledb = import_module("oracledb")
        with suppress(oracledb.Error, OSError, TypeError, ValueError):
            params = oracledb.ConnectParams(config_dir=extra.get("config_dir"))
            params.parse_connect_string(dsn)
            protocols, hosts, matches = (
                value if isinstance(value, list) else [value]
                for value in (params.protocol, params.host, params.ssl_server_dn_match)
            )
            described = {"protocol": "tcps" if set(protocols) == {"tcps"} else "tcp", "host": ",".join(hosts)}
            return described | ({} if all(matches) else {"ssl_server_dn_match": False})
    return {"protocol": "unknown"}
