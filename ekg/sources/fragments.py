"""SQL that users wrote, made safe to place inside a larger statement."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ekg.errors import MappingError
from ekg.model.mapping import Scope
from ekg.model.watermark import naive_utc
from ekg.sources.dialects import Dialect

_QUOTED = r"""[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|`[^`]*`|(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag)"""


def _tokens(text: str, dialect: Dialect) -> Iterator[re.Match[str]]:
    comment = rf"(?P<line>{dialect.line_comment})|/\*.*?\*/"
    quoted = "|".join(filter(None, (dialect.extra_quoting, _QUOTED)))
    return re.finditer(rf"(?P<comment>{comment})|(?P<quoted>{quoted})|\{{\w+\}}|\w[\w$]*|.", text, re.DOTALL)


def doubled_outside_quotes(text: str) -> str:
    """The text with each percent sign doubled, except in strings, quoted names and comments."""
    return "".join(t[0] if t["quoted"] or t["comment"] else t[0].replace("%", "%%") for t in _tokens(text, Dialect()))


def without_line_comments(text: str, dialect: Dialect) -> str:
    return "".join(token[0] for token in _tokens(text, dialect) if not token["line"])


def parenthesized(text: str, setting: str, scope: Scope, dialect: Dialect) -> str:
    """The text in brackets, without trailing semicolons, and with the scope's placeholders filled in."""
    values = {"gsr_sdts": str(naive_utc(scope.gsr_sdts)), "gsr_client": scope.gsr_client, "gsr_inst": scope.gsr_inst}
    pieces = []
    has_ended = False
    for token in _tokens(text, dialect):
        piece = token[0]
        if piece == ";":
            has_ended = True
        elif not has_ended:
            quote = "" if token["quoted"] or token["comment"] else "'"
            if "{" in piece:
                for name, value in values.items():
                    piece = piece.replace(f"{{{name}}}", quote + value.replace("'", "''") + quote)
            pieces.append(piece)
        elif not (token["comment"] or piece.isspace()):
            raise MappingError(f"{setting} holds more than one statement. Remove what follows its semicolon.")
    # The line break ends a trailing comment.
    return f"({''.join(pieces)}\n)"
