"""An expression as a row of constant texts and computed parts. That is how ids are compared, and taken apart."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ekg.model.expressions.template import column_name

TOKEN = "token"


@dataclass(frozen=True)
class Part:
    text: str
    columns: frozenset[str]
    clear_columns: frozenset[str]
    """Those that it reads outside token()."""
    is_token: bool


Outline = tuple[str | Part, ...]
"""It begins and ends with a constant text, and has one between any two parts. They may be empty."""


def read_outline(tree: ast.expr, columns: tuple[str, ...]) -> Outline:
    """`columns` are those of the whole expression."""
    outline: list[str | Part] = [""]
    for node in _pieces(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            outline[-1] = f"{outline[-1]}{node.value}"
        else:
            every, clear = (frozenset(_names(node, into_tokens)).intersection(columns) for into_tokens in (True, False))
            outline += [Part(ast.unparse(node), every, clear, is_token(node)), ""]
    return tuple(outline)


def is_token(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == TOKEN


def with_tokens(outline: Outline, text: str, token: Callable[[str], str | None]) -> Iterator[str]:
    """Each result that the expression can give, if it would give `text` without its calls of token()."""
    first, *rest = outline
    if not text.startswith(str(first)):
        return
    text = text.removeprefix(str(first))
    if not rest:
        yield from () if text else (str(first),)
        return
    part, following = rest[0], tuple(rest[1:])
    for end in range(len(text) + 1):
        for tail in with_tokens(following, text[end:], token):
            yield f"{first}{token(text[:end]) if isinstance(part, Part) and part.is_token else text[:end]}{tail}"


def _pieces(node: ast.expr) -> Iterator[ast.expr]:
    match node:
        case ast.BinOp(left, ast.Add(), right):
            yield from _pieces(left)
            yield from _pieces(right)
        case ast.JoinedStr(values):
            for value in values:
                yield from _pieces(value)
        case ast.Call(ast.Name("str"), [inner], []) | ast.FormattedValue(inner, _, None):
            yield from _pieces(inner)
        case _:
            yield node


def _names(node: ast.AST, into_tokens: bool) -> Iterator[str]:
    if isinstance(node, ast.expr) and (name := column_name(node)) is not None:
        yield name
    elif into_tokens or not is_token(node):
        for child in ast.iter_child_nodes(node):
            yield from _names(child, into_tokens)
