"""The operators, functions and methods that an expression may use. Each has size limits, and propagates NULL."""

import ast
import math
import operator
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from ekg.model.expressions import formatting
from ekg.model.expressions.formatting import check_date_format, check_growth, check_length, check_padding
from ekg.model.limits import MAX_LOOP_WORK, MAX_NUMBER_DIGITS, MAX_SEPARATOR_CHARS
from ekg.model.refusal import Refusal
from ekg.model.values.scalars import as_utc

Operation = Callable[..., Any]

_NUMBER_BOUND = 10**MAX_NUMBER_DIGITS
_TOO_MANY_DIGITS = f"a number has over {MAX_NUMBER_DIGITS:,} digits. Use smaller numbers."
_SEQUENCES = (str, list, tuple)
_RECEIVERS = (str, date, time, timedelta, int, float, Decimal, dict, list, tuple)


class WrongType(Refusal):
    """No value of this type can be used."""


def bounded(number: Any) -> Any:
    if isinstance(number, int):
        if abs(number) >= _NUMBER_BOUND:
            raise Refusal(_TOO_MANY_DIGITS)
    elif isinstance(number, Decimal) and abs(number.adjusted()) >= MAX_NUMBER_DIGITS:
        raise Refusal(_TOO_MANY_DIGITS)
    return number


def _align(left: Any, right: Any) -> tuple[Any, Any]:
    """Let a NUMERIC column meet a literal such as 1.19, and a time without a zone meet one with a zone."""
    if type(left) is not type(right):
        if isinstance(left, Decimal) and isinstance(right, float):
            return left, Decimal(repr(right))
        if isinstance(left, float) and isinstance(right, Decimal):
            return Decimal(repr(left)), right
    if isinstance(left, datetime) and isinstance(right, datetime) and left.tzinfo is not right.tzinfo:
        return as_utc(left), as_utc(right)
    return left, right


def _binary(symbol: str, apply: Operation) -> Operation:
    def operate(left: Any, right: Any) -> Any:
        if left is None or right is None:
            return None
        try:
            return apply(*_align(left, right))
        except TypeError:
            kinds = f"{type(left).__name__} and {type(right).__name__}"
            raise WrongType(f'"{symbol}" cannot take {kinds}. Convert one, such as with str() or int().') from None

    return operate


def _add(left: Any, right: Any) -> Any:
    if isinstance(left, _SEQUENCES) and isinstance(right, _SEQUENCES):
        check_length(len(left) + len(right))
    return left + right


def _multiply(left: Any, right: Any) -> Any:
    if isinstance(right, _SEQUENCES):
        left, right = right, left
    if isinstance(left, list | tuple):
        raise Refusal("a list cannot be repeated. Write its items out.")
    if isinstance(left, str) and isinstance(right, int):
        check_padding(len(left) * right)
    return bounded(left * right)


def _power(base: Any, exponent: Any) -> Any:
    is_whole = isinstance(base, int) and isinstance(exponent, int)
    if is_whole and (abs(base).bit_length() - 1) * exponent > _NUMBER_BOUND.bit_length() and base:
        raise Refusal(_TOO_MANY_DIGITS)
    # Decimal's power takes time by the digits of its operands. A unary plus cuts them to the context's precision.
    result = (+base) ** (+exponent)
    if isinstance(result, complex):
        raise Refusal("a negative number has no fractional power. Test for it with a condition.")
    return bounded(result)


def _modulo(left: Any, right: Any) -> Any:
    return formatting.format_percent(left, right) if isinstance(left, str) else left % right


def _contains(item: Any, container: Any) -> bool | None:
    if container is None or (item is None and isinstance(container, str)):
        return None
    if isinstance(item, float | Decimal | datetime) and isinstance(container, list | tuple):
        return any(operator.eq(*_align(item, member)) for member in container)
    return item in container


def _lacks(item: Any, container: Any) -> bool | None:
    found = _contains(item, container)
    return None if found is None else not found


def _passing_null(function: Operation) -> Operation:
    """Give None where the function cannot take a NULL that it was given, alone or in a list."""

    def call(*args: Any, **named: Any) -> Any:
        try:
            return function(*args, **named)
        except TypeError:
            if any(v is None or (isinstance(v, list | tuple) and None in v) for v in (*args, *named.values())):
                return None
            raise

    return call


def _round(number: Any, ndigits: Any = None) -> Any:
    if isinstance(ndigits, int) and abs(ndigits) > MAX_NUMBER_DIGITS:
        raise Refusal(_TOO_MANY_DIGITS)
    return round(bounded(number), ndigits)


def _strptime(text: Any, pattern: Any) -> datetime:
    check_date_format(pattern)
    return datetime.strptime(text, pattern)


OPERATORS: dict[type[ast.AST], Operation] = {
    ast.Add: _binary("+", _add),
    ast.Sub: _binary("-", operator.sub),
    ast.Mult: _binary("*", _multiply),
    ast.Div: _binary("/", operator.truediv),
    ast.FloorDiv: _binary("//", operator.floordiv),
    ast.Mod: _binary("%", _modulo),
    ast.Pow: _binary("**", _power),
    ast.BitAnd: _binary("&", operator.and_),
    ast.BitOr: _binary("|", operator.or_),
    ast.BitXor: _binary("^", operator.xor),
    ast.Lt: _binary("<", operator.lt),
    ast.LtE: _binary("<=", operator.le),
    ast.Gt: _binary(">", operator.gt),
    ast.GtE: _binary(">=", operator.ge),
    ast.Eq: lambda left, right: operator.eq(*_align(left, right)),
    ast.NotEq: lambda left, right: operator.ne(*_align(left, right)),
    ast.Is: operator.is_,
    ast.IsNot: operator.is_not,
    ast.In: _contains,
    ast.NotIn: _lacks,
    ast.Not: operator.not_,
    ast.USub: _passing_null(operator.neg),
    ast.UAdd: _passing_null(operator.pos),
}

_FUNCTIONS: dict[str, Operation] = {
    "int": lambda value, *base: bounded(int(bounded(value), *base)),
    "float": float,
    "bool": bool,
    "Decimal": lambda value: bounded(Decimal(repr(value) if isinstance(value, float) else value)),
    "format": formatting.field,
    "len": len,
    "abs": abs,
    "round": _round,
    "min": min,
    "max": max,
    "sum": lambda numbers: bounded(sum(numbers)),
    "any": any,
    "all": all,
    "sorted": sorted,
    "list": list,
    "ord": ord,
    "chr": chr,
    "hex": hex,
    "math.floor": lambda number: math.floor(bounded(number)),
    "math.ceil": lambda number: math.ceil(bounded(number)),
    "math.sqrt": math.sqrt,
    "math.isnan": math.isnan,
    "date": date,
    "datetime": datetime,
    "timedelta": timedelta,
    "date.fromisoformat": date.fromisoformat,
    "datetime.fromisoformat": datetime.fromisoformat,
    "datetime.combine": datetime.combine,
    "datetime.strptime": _strptime,
    "datetime.fromtimestamp": lambda seconds: datetime.fromtimestamp(
        float(seconds) if isinstance(seconds, Decimal) else seconds, UTC
    ),
}
FUNCTIONS = {"str": formatting.text} | {name: _passing_null(function) for name, function in _FUNCTIONS.items()}


def _replace(target: Any, *args: Any, **named: Any) -> Any:
    if isinstance(target, str):
        old, new, *most = args
        if len(new) > len(old):
            times = min([target.count(old), *(limit for limit in most if limit >= 0)])
            check_growth(times * (len(new) - len(old)))
    return target.replace(*args, **named)


def _padding(name: str) -> Operation:
    def pad(target: Any, width: Any, *fill: Any) -> Any:
        check_padding(width)
        return getattr(target, name)(width, *fill)

    return pad


def _stripping(name: str) -> Operation:
    def strip(target: Any, chars: Any = None) -> Any:
        # strip() searches `chars` once for each character that it removes.
        return getattr(target, name)(chars and "".join(set(chars)))

    return strip


def _from_right(name: str) -> Operation:
    def split(target: Any, sep: Any = None, *args: Any, **named: Any) -> Any:
        if isinstance(sep, str) and len(sep) > MAX_SEPARATOR_CHARS:
            raise Refusal(f"the separator of {name}() is over {MAX_SEPARATOR_CHARS} characters. Use a shorter one.")
        return getattr(target, name)(sep, *args, **named)

    return split


def _strftime(target: Any, pattern: Any) -> Any:
    check_date_format(pattern)
    return target.strftime(pattern)


def _of_text(function: Operation) -> Operation:
    def call(target: Any, /, *args: Any, **named: Any) -> Any:
        if not isinstance(target, str):
            raise AttributeError
        return function(target, *args, **named)

    return call


def _method(name: str, function: Operation | None) -> Operation:
    def own(target: Any, /, *args: Any, **named: Any) -> Any:
        return getattr(target, name)(*args, **named)

    invoke = _passing_null(function or own)

    def call(target: Any, /, *args: Any, **named: Any) -> Any:
        if target is None:
            return None
        try:
            if isinstance(target, _RECEIVERS):
                return invoke(target, *args, **named)
        except AttributeError:
            pass
        raise WrongType(
            f"a value of type {type(target).__name__} has no {name}(). Convert it first, such as with str()."
        )

    return call


PADDING_METHODS = ("zfill", "ljust", "rjust", "center")
_GUARDED_METHODS: dict[str, Operation] = {
    **{name: _padding(name) for name in PADDING_METHODS},
    **{name: _stripping(name) for name in ("strip", "lstrip", "rstrip")},
    **{name: _from_right(name) for name in ("rsplit", "rpartition")},
    "replace": _replace,
    "join": _of_text(formatting.join),
    "format": _of_text(formatting.format_braces),
    "strftime": _strftime,
    "timestamp": lambda target: as_utc(target).timestamp(),
    "keys": lambda target: list(target.keys()),
    "values": lambda target: list(target.values()),
}
_HARMLESS_METHODS = (
    *("upper", "lower", "title", "capitalize", "casefold", "swapcase", "removeprefix", "removesuffix"),
    *("split", "splitlines", "partition", "startswith", "endswith", "find", "index", "count"),
    *("isdigit", "isdecimal", "isnumeric", "isalpha", "isalnum", "isspace", "isupper", "islower", "isascii"),
    *("date", "time", "isoformat", "weekday", "isoweekday", "isocalendar", "toordinal", "total_seconds"),
    *("is_integer", "quantize", "normalize", "get"),
)
METHODS = {name: _method(name, _GUARDED_METHODS.get(name)) for name in (*_GUARDED_METHODS, *_HARMLESS_METHODS)}
ATTRIBUTES = ("year", "month", "day", "hour", "minute", "second", "microsecond", "days", "seconds", "week")


def attribute(target: Any, name: str) -> Any:
    if target is None:
        return None
    if not hasattr(target, name):
        raise WrongType(f"a value of type {type(target).__name__} has no {name}. Use datetime.fromisoformat() first.")
    return getattr(target, name)


def item(target: Any, key: Any) -> Any:
    if target is None or (key is None and not isinstance(target, dict)):
        return None
    return target[key]


def comprehend(items: Any, keep: Operation, give: Operation) -> list[Any] | None:
    """A comprehension. `keep` and `give` take an item and a meter, through which they pass every value they handle."""
    if items is None:
        return None
    work = 0

    def meter(value: Any) -> Any:
        nonlocal work
        work += 1 + (len(value) if isinstance(value, str) else 0)
        if work > MAX_LOOP_WORK:
            raise Refusal(f"a comprehension takes over {MAX_LOOP_WORK:,} steps. Do this work in the source query.")
        if isinstance(value, list | tuple | dict):
            for member in value.items() if isinstance(value, dict) else value:
                meter(member)
        return value

    return [give(each, meter) for each in items if keep(each, meter)]
