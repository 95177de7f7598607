"""Expressions that only concatenate texts. They need few guards, and an id can be traced back to its columns."""

import ast
from dataclasses import dataclass

_CASE_AND_SPACE = ("strip", "lstrip", "rstrip", "upper", "lower", "title", "capitalize")


@dataclass(frozen=True)
class Column:
    name: str


Template = tuple[str | Column, ...]


def column_name(node: ast.expr) -> str | None:
    """The column that the node stands for, if it is a name or row['...']."""
    match node:
        case ast.Name(name) | ast.Subscript(ast.Name("row"), ast.Constant(str() as name)):
            return name
    return None


def is_simple_text(node: ast.expr) -> bool:
    """Whether it holds only columns, constant text, +, str(), plain f-strings, and changes of case and space."""
    match node:
        case ast.Constant(str()):
            return True
        case ast.BinOp(left, ast.Add(), right):
            return is_simple_text(left) and is_simple_text(right)
        case ast.Call(ast.Name("str"), [inner], []) | ast.FormattedValue(inner, _, None):
            return is_simple_text(inner)
        case ast.Call(ast.Attribute(inner, method), [], []):
            return method in _CASE_AND_SPACE and is_simple_text(inner)
        case ast.JoinedStr(parts):
            return all(map(is_simple_text, parts))
    return column_name(node) is not None


def read_template(node: ast.expr) -> Template | None:
    """The constant texts and the columns that the expression strings together, if it does no more and has a column.

    A call of token() is read as the text that goes into it.
    """
    parts = _text_parts(node)
    if parts is None or not any(isinstance(part, Column) for part in parts):
        return None
    merged: list[str | Column] = []
    for part in filter(None, parts):
        if merged and isinstance(part, str) and isinstance(merged[-1], str):
            merged[-1] += part
        else:
            merged.append(part)
    return tuple(merged)


def _text_parts(node: ast.expr) -> Template | None:
    parts = _parts(node)
    # Bare columns with + between them may be numbers.
    return None if parts and len(parts) > 1 and all(isinstance(part, Column) for part in parts) else parts


def _parts(node: ast.expr) -> Template | None:
    """The node's parts. If the node is sure to give text, they include a constant text, which may be empty."""
    if (name := column_name(node)) is not None:
        return (Column(name),)
    match node:
        case ast.Constant(str() as text):
            return (text,)
        case ast.BinOp(left, ast.Add(), right):
            pieces = [_parts(left), _parts(right)]
        case ast.Call(ast.Name("str" | "token"), [inner], []) | ast.FormattedValue(inner, _, None):
            pieces = [("",), _text_parts(inner)]
        case ast.JoinedStr(values):
            pieces = [("",), *map(_parts, values)]
        case _:
            return None
    return None if None in pieces else tuple(part for piece in pieces for part in piece or ())


def first_column_texts(template: Template, text: str) -> list[str]:
    """Every text that the first column can have had for the template to give `text`, shortest first.

    None is missed. One may be spurious, where a later column occurs twice.
    """
    position, first = next((i, part) for i, part in enumerate(template) if isinstance(part, Column))
    prefix = "".join(map(str, template[:position]))
    if not text.startswith(prefix):
        return []
    text = text[len(prefix) :]
    rest = template[position + 1 :]
    if not rest:
        return [text]
    next_literal = rest[0] if isinstance(rest[0], str) else ""
    return [
        text[:end]
        for end in range(len(text) + 1)
        if text.startswith(next_literal, end)
        and _can_give(tuple(text[:end] if p == first else p for p in rest), text[end:])
    ]


def _can_give(template: Template, text: str) -> bool:
    literals = [""]
    for part in template:
        if isinstance(part, Column):
            literals.append("")
        else:
            literals[-1] += part
    if len(literals) == 1:
        return text == literals[0]
    head, *middle, tail = literals
    position = len(head)
    for literal in middle:
        found = text.find(literal, position)
        if found < 0:
            return False
        position = found + len(literal)
    return text.startswith(head) and text.endswith(tail, position)
