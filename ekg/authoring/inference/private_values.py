"""What a sample of a column's values looks like, whatever the column is called."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import suppress
from ipaddress import ip_address

from ekg.authoring.inference import private_names

# One such value is enough. A bare digest is not among them, since it is as often a key or a checksum.
_SECRETS = {
    "password hashes": r"\$2[abxy]?\$\d\d\$[./A-Za-z0-9]{20}|\$(argon2(id?|d)|scrypt|pbkdf2[\w-]{0,9})\$\S{12}"
    r"|\$(1|5|6|7|y|gy|apr1|sha1)\$[\w./=$-]{8,64}[\w./]{12}|\$[PHS]\$[./A-Za-z0-9]{30}"
    r"|pbkdf2[_:]sha\d+[$:]\d+\$|scrypt[$:]\d+[$:]\S{16}|SCRAM-SHA-\d+\$\d+:|\{(S?SHA\d*|S?MD5|CRYPT)\}\S{12}"
    r"|\A(sha1|md5)\$\w*\$[0-9a-f]{32}|\A\*[0-9A-F]{40}\Z|\AAQAAAA[EI]AA[\w+/]{60}",
    "signed tokens": r"eyJ[\w-]{8,2000}\.[\w-]{0,8000}\.",
    "private keys": r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY|PuTTY-User-Key-File",
    "API keys": r"\b([sr]k_(live|test)_\w{16}|whsec_\w{24}|gh[pousr]_\w{36}|github_pat_\w{22}|glpat-[\w-]{20}"
    r"|xox[abprs]-\d[\w-]{10}|AKIA[A-Z0-9]{16}\b|AIza[\w-]{35}|sk-(proj-|ant-)[\w-]{32}|sk-[A-Za-z0-9]{32}"
    r"|Bearer [\w.~+/-]{24})",
    "passwords": r"://[^\s/:@]{0,64}:[^\s/@]{1,128}@\w|(?i:[;?&]\s?(password|pwd|access_token|api_?key)=[^\s;&])",
}
_FIELD = re.compile(r'"([\w .-]{2,40})"\s*(?::|=>)\s*(?:"[^"]|\[\s*")')
_DIGITS = re.compile(
    r"(?<![\w+])(?<!\w[.-])(\d{14,19}|\d{4}([ -])\d{4}\2\d{4}\2\d{4}|\d{4}([ -])\d{6}\3\d{4,5})(?!\w|[.-]\d*[1-9a-f])"
)
# By issuer and length. Visa's old 13 digits are left out, since German EANs begin with 4 too.
_ISSUED = re.compile(
    r"4\d{15}(\d{3})?|(5[0-8]|2[2-7])\d{14}|3[47]\d{13}|3(0[0-5]|[689]\d)\d{11}|35\d{14}|6\d{15}(\d{3})?"
)
_EMAIL = re.compile(r"(?<![\w/:.+-])[\w.+-]{1,64}@(?!\dx\.)[\w-]{1,63}(\.[\w-]{1,63}){0,5}\.[^\W\d_]{2,24}\b(?!:\w)")
_IBAN = re.compile(r"\b[A-Z]{2}\d\d( ?[A-Z0-9]{4}){2,7}( ?[A-Z0-9]{1,3})?\b")
_PHONE = re.compile(
    r"(\+(?!\d+\.\d+$)[1-9][\d ()./-]{7,22}\d|(1[ .-]?)?(\(\d{3}\) ?|\d{3}[ .-])\d{3}[.-]\d{4}"
    r"|\(\d{2,5}\) ?[\d -]{6,12}|0[1-9]\d{0,3}[ /](?=(\D*\d){7})\d[\d ]{5,11}\d)( ?(x|ext\.?) ?\d{1,6})?"
)
_SSN = re.compile(r"(?!000|666|9)\d{3}-\d\d-\d{4}")


def secret_in(texts: Sequence[str]) -> str | None:
    """What kind of secret some of the values hold, if any does."""
    for kind, pattern in _SECRETS.items():
        if any(map(re.compile(pattern).search, texts)):
            return kind
    fields = _fields(texts)
    if any(private_names.is_secret(name) or private_names.is_card(name) for name in fields):
        return "JSON with a field that is named like a secret"
    return "card numbers" if _has_cards(texts) else None


def class_of(texts: Sequence[str]) -> str | None:
    """An e-mail address or an IBAN is unmistakable. Other forms must be those of half of the values."""
    if any("@" in text and _EMAIL.search(text) for text in texts) or _has_ibans(texts):
        return "PII"
    short = [text.strip() for text in texts if len(text) < 50]
    numbers = sum(bool(_PHONE.fullmatch(text) or _SSN.fullmatch(text)) for text in short)
    # A version such as 1.2.3.4 has the form of an address.
    is_versions = all(re.match(r"[12]?\d\.", text) for text in short)
    addresses = 0 if is_versions else sum(map(_is_ip_address, short))
    if texts and 2 * (numbers + addresses) >= len(texts):
        return "PII"
    return private_names.strictest_class(_fields(texts))


def _fields(texts: Sequence[str]) -> set[str]:
    """The names of the fields with text in them, in the values that are JSON."""
    return {name for text in texts if text.lstrip()[:1] in '{["' for name in _FIELD.findall(text)}


def _has_cards(texts: Sequence[str]) -> bool:
    """One in ten of any numbers passes Luhn's check, so the share must be well above that."""
    runs = {re.sub("[ -]", "", found[0]) for text in texts for found in _DIGITS.finditer(_IBAN.sub("", text))}
    if all(len(run) == 14 and _is_gtin(run) for run in runs):
        return False
    cards = sum(bool(_ISSUED.fullmatch(run)) and _passes_luhn(run) for run in runs)
    return 2 * cards > len(runs) or (cards >= 10 and 4 * cards > len(runs))


def _passes_luhn(digits: str) -> bool:
    return sum(sum(divmod(int(digit) * (1 + at % 2), 10)) for at, digit in enumerate(reversed(digits))) % 10 == 0


def _is_gtin(digits: str) -> bool:
    return sum(int(digit) * (1 + at % 2 * 2) for at, digit in enumerate(reversed(digits))) % 10 == 0


def _has_ibans(texts: Sequence[str]) -> bool:
    """One in 97 of any codes of that form passes the check."""
    codes = {code for text in texts for found in _IBAN.finditer(text) if len(code := found[0].replace(" ", "")) >= 15}
    valid = sum(int("".join(str(int(char, 36)) for char in code[4:] + code[:4])) % 97 == 1 for code in codes)
    return 4 * valid > len(codes)


def _is_ip_address(text: str) -> bool:
    with suppress(ValueError):
        return bool(ip_address(text.partition("/")[0]))
    return False
