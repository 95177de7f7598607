"""Turns the arguments of MySQLdb, mysql.connector and mariadb into PyMySQL's, on which the binary log is read."""

from __future__ import annotations

import ssl
from typing import Any

from ekg.errors import MappingError

_SAME = ("host", "port", "user", "database", "unix_socket", "connect_timeout")
_WITHOUT_EFFECT = ("password", "charset", "collation", "compress", "init_command", "sql_mode", "use_pure")
_TLS_SWITCHES = ("ssl", "ssl_mode", "ssl_disabled", "ssl_verify_cert", "ssl_verify_identity")
_TLS_FILES = ("ssl_ca", "ssl_capath", "ssl_cert", "ssl_key", "ssl_cipher")


def pymysql_login(given: dict[str, Any], has_tls: bool) -> dict[str, Any]:
    """`has_tls` says whether the driver's own connection is encrypted. An option that is not known is refused."""
    if isinstance(files := given.get("ssl"), dict):
        given = given | {f"ssl_{name}": value for name, value in files.items()}
    if unknown := sorted(given.keys() - {*_SAME, *_WITHOUT_EFFECT, *_TLS_SWITCHES, *_TLS_FILES}):
        raise MappingError(
            f"{', '.join(unknown)} in extra_params cannot be handed to the binary log's connection. "
            "Use the driver pymysql."
        )
    login = {name: given[name] for name in _SAME if name in given}
    login |= {"password": str(given.get("password", "")).encode(), "charset": "utf8mb4"}
    return login | ({"ssl": _context(given)} if has_tls else {"ssl_disabled": True})


def _context(given: dict[str, Any]) -> ssl.SSLContext:
    """The drivers differ in what their options verify, so any sign of verification asks for all of it."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if given.get("ssl_ca") or given.get("ssl_capath"):
        context.load_verify_locations(given.get("ssl_ca"), given.get("ssl_capath"))
    elif (
        given.get("ssl_verify_cert")
        or given.get("ssl_verify_identity")
        or "VERIFY" in str(given.get("ssl_mode")).upper()
    ):
        context.load_default_certs()
    else:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if given.get("ssl_cert"):
        context.load_cert_chain(given["ssl_cert"], given.get("ssl_key"), "")
    if given.get("ssl_cipher"):
        context.set_ciphers(given["ssl_cipher"])
    return context
