"""The keys that a secret may have. TLS keys ignore case and punctuation: `SSL-Mode` is the same as `sslmode`."""

from __future__ import annotations

import re
from difflib import get_close_matches

LOGIN_KEYS = ("username", "password", "api_key", "token")
CONNECTION_KEYS = ("host", "port", "dbname", "endpoint", "region")

# Each TLS key, and what other drivers call it.
_TLS_KEYS = {
    "sslmode": "pgsslmode tls_mode ssl tls use_ssl use_tls ssl_enabled tls_enabled enable_ssl enable_tls require_ssl "
    "require_tls ssl_required ssl_enforce force_tls encryption encrypted",
    "encrypt": "",
    "trust_server_certificate": "",
    "ssl_disabled": "",
    "ssl_verify_cert": "verify_server_certificate",
    "ssl_verify_identity": "ssl_verify ssl_verify_server_cert ssl_check_hostname",
    "ssl_server_dn_match": "",
    "sslrootcert": "pgsslrootcert ssl_ca ssl_ca_file ssl_ca_cert tls_ca tls_ca_file ca ca_file ca_cert ca_crt "
    "server_ssl_cert",
    "sslcert": "pgsslcert ssl_cert_file tls_cert client_cert",
    "sslkey": "pgsslkey ssl_key_file tls_key",
    "sslpassword": "ssl_key_password tls_key_password tls_key_pwd",
    "sslcrl": "pgsslcrl tls_crl",
    "sslcrldir": "ssl_crlpath",
    "ssl_capath": "",
    "ssl_cipher": "",
    "ssl_min_protocol_version": "",
    "ssl_max_protocol_version": "",
    "sslcertmode": "",
    "sslnegotiation": "",
    "sslsni": "",
    "channel_binding": "",
    "host_name_in_certificate": "",
    "ssl_server_cert_dn": "",
    "wallet_location": "",
    "wallet_password": "",
}
# What AWS writes into the secrets of its databases.
_AWS_KEYS = ("engine", "dbinstanceidentifier", "dbclusteridentifier", "dbiresourceid", "masterarn", "namespacename")

_TLS_WORD = re.compile(r"(^|[^a-z])(pg)?(ssl|tls|sll|tsl|wallet)|(ssl|tls)($|[^a-z])|cert(?!ain)")
_COMMON_KEYS = ("sslmode", "tlsmode", "sslrootcert", "sslcert", "sslkey", "sslca", "sslcrl", "encrypt", "encryption")
_OTHER_WORD = re.compile("ssh|sql|sso|sasl")
_MODE = re.compile(r"verify.?(ca|full|identity)")


def bare(name: object) -> str:
    """In lower case, and without punctuation."""
    return re.sub(r"[\W_]", "", str(name).lower())


_SPELLINGS = {bare(name): key for key, others in _TLS_KEYS.items() for name in (key, *others.split())}


def tls_key(name: str, value: object = None) -> str | None:
    """The standard name of the TLS key that `name` stands for, or None if it is no TLS key."""
    if (bare(name), bare(value)) == ("protocol", "tcps"):
        return "protocol"
    return _SPELLINGS.get(bare(name))


def resembles_tls_key(name: str, value: object = None) -> bool:
    """Whether this is a TLS key, or was likely meant as one."""
    if name in LOGIN_KEYS + CONNECTION_KEYS:
        return False
    word = bare(name)
    if tls_key(name, value) or _TLS_WORD.search(name.lower()) or _MODE.fullmatch(str(value).lower()):
        return True
    as_long = [key for key in _COMMON_KEYS if abs(len(key) - len(word)) <= 2]
    return not _OTHER_WORD.match(word) and bool(get_close_matches(word, as_long, cutoff=0.8))


def is_known(name: str, value: object = None) -> bool:
    return name in LOGIN_KEYS + CONNECTION_KEYS or bare(name) in _AWS_KEYS or bool(tls_key(name, value))


def nearest_key(name: str) -> str | None:
    known = {bare(key): key for key in LOGIN_KEYS + CONNECTION_KEYS} | {"user": "username", "database": "dbname"}
    known |= _SPELLINGS
    return next((known[match] for match in get_close_matches(bare(name), known, n=1, cutoff=0.65)), None)
