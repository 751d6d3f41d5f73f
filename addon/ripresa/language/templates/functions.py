"""Home Assistant's commonest additions to Jinja that need nothing but their arguments.

Parameter names are Home Assistant's, because templates may pass them by keyword. A test compares
every entry of the tables below with a real Core.
"""

import base64
import hashlib
import json
import math
import operator
import re
from collections.abc import Callable, Iterable
from typing import Any

from jinja2 import Environment, Undefined, filters, pass_environment

from ripresa.language.errors import brief
from ripresa.language.scalars import as_boolean
from ripresa.language.templates.limits import MAX_MADE, RENDERING, allow, interruptible, weigh
from ripresa.language.templates.results import as_key

Function = Callable[..., Any]
NO_DEFAULT: Any = object()


def or_default(name: str, value: Any, default: Any, convert: Callable[[Any], Any]) -> Any:
    try:
        return convert(value)
    except (ValueError, TypeError, OverflowError, ZeroDivisionError, OSError):
        if default is NO_DEFAULT:
            raise ValueError(f"{name} got invalid input {brief(value)} and no default") from None
        return default


def _converter(name: str, convert: Callable[[Any], Any]) -> Function:
    return lambda value, default=NO_DEFAULT: or_default(name, value, default, convert)


def _of_float(function: Callable[[float], float]) -> Function:
    return _converter(function.__name__, lambda value: function(float(value)))


def _with_amount(name: str, combine: Callable[[float, Any], Any]) -> Function:
    return lambda value, amount, default=NO_DEFAULT: or_default(
        name, value, default, lambda value: combine(float(value), amount)
    )


def _int(value: Any, default: Any = NO_DEFAULT, base: int = 10) -> Any:
    def convert(value: Any) -> int:
        try:
            return int(value, base) if isinstance(value, str) else int(value)
        except (ValueError, TypeError):
            return int(float(value))

    return or_default("int", value, default, convert)


def _is_number(value: Any) -> Any:
    return or_default("is_number", value, False, lambda value: math.isfinite(float(value)))


def _round(
    value: Any, precision: int = 0, method: str = "common", default: Any = NO_DEFAULT
) -> Any:
    def convert(value: Any) -> float:
        number, scale = float(value), 10.0**precision
        if method in ("ceil", "floor"):
            number = (math.ceil if method == "ceil" else math.floor)(number * scale) / scale
        else:
            number = round(number * 2) / 2 if method == "half" else round(number, precision)
        return number if precision else int(number)

    return or_default("round", value, default, convert)


def _log(value: Any, base: Any = math.e, default: Any = NO_DEFAULT) -> Any:
    return or_default("log", value, default, lambda value: math.log(float(value), float(base)))


def _average(first: Any, *rest: Any, default: Any = NO_DEFAULT) -> Any:
    if isinstance(first, Iterable):
        numbers = list(first)
        if rest and default is NO_DEFAULT:
            default = rest[0]
    elif rest:
        numbers = [first, *rest]
    else:
        raise TypeError("average needs a list or several numbers")
    return or_default("average", numbers, default, lambda items: math.fsum(items) / len(items))


def _clamp(value: Any, min_value: Any, max_value: Any) -> float:
    return max(float(min_value), min(float(max_value), float(value)))


def _extreme(choose: Function) -> Function:
    @pass_environment
    def extreme(environment: Environment, first: Any, *rest: Any, **options: Any) -> Any:
        return choose(environment, (first, *rest) if rest else first, **options)

    return extreme


def _iif(value: Any, if_true: Any = True, if_false: Any = False, if_none: Any = NO_DEFAULT) -> Any:
    if value is None and if_none is not NO_DEFAULT:
        return if_none
    return if_true if value else if_false


def _is_defined(value: Any) -> Any:
    return value._fail_with_undefined_error() if isinstance(value, Undefined) else value


def _combine(first: Any, *rest: Any, recursive: bool = False) -> dict[Any, Any]:
    merged: dict[Any, Any] = {}
    for mapping in (first, *rest):
        if not isinstance(mapping, dict):
            raise TypeError(f"combine needs mappings, not {brief(mapping)}")
        for key, new in mapping.items():
            old = merged.get(key)
            deeper = recursive and isinstance(old, dict) and isinstance(new, dict)
            merged[key] = _combine(old, new, recursive=True) if deeper else new
    return merged


def _is_nested(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _flatten(value: Any, levels: int | None = None) -> list[Any]:
    if not _is_nested(value):
        raise TypeError(f"flatten needs a list, not {brief(value)}")
    flat: list[Any] = []
    for item in value:
        if _is_nested(item) and (levels is None or levels >= 1):
            flat += _flatten(item, None if levels is None else levels - 1)
            allow(len(flat))
        else:
            flat.append(item)
    return flat


def _regex(use: Callable[[re.Pattern[str], str], Any]) -> Function:
    def apply(value: Any, find: str = "", ignorecase: bool = False) -> Any:
        with interruptible():
            return use(re.compile(find, re.IGNORECASE if ignorecase else 0), str(value))

    return apply


_match = _regex(lambda pattern, text: bool(pattern.match(text)))
_search = _regex(lambda pattern, text: bool(pattern.search(text)))
_findall = _regex(re.Pattern.findall)


def _findall_index(value: Any, find: str = "", index: int = 0, ignorecase: bool = False) -> Any:
    return _findall(value, find, ignorecase)[index]


def _replace(value: Any = "", find: str = "", replace: str = "", ignorecase: bool = False) -> Any:
    def substitute(pattern: re.Pattern[str], text: str) -> str:
        # A reference to a group repeats up to the whole text.
        allow(replace.count("\\") * len(text), MAX_MADE)
        allow(sum(len(replace) for _ in pattern.finditer(text)))
        return pattern.sub(replace, text)

    return _regex(substitute)(value, find, ignorecase)


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not JSON")


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {as_key(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _to_json(
    value: Any, ensure_ascii: bool = False, pretty_print: bool = False, sort_keys: bool = False
) -> str:
    weigh(value)
    return json.dumps(
        _as_json(value),
        ensure_ascii=ensure_ascii,
        sort_keys=sort_keys,
        indent=2 if pretty_print else None,
        separators=None if ensure_ascii or pretty_print else (",", ":"),
    )


def _base64_encode(value: str | bytes) -> str:
    return base64.b64encode(value.encode() if isinstance(value, str) else value).decode()


def _base64_decode(value: str, encoding: str | None = "utf-8") -> str | bytes:
    data = base64.b64decode(value)
    return data if encoding is None else data.decode(encoding)


def _digest(name: str) -> Function:
    return lambda value: hashlib.new(name, value.encode()).hexdigest()


def _bitwise(combine: Function) -> Function:
    return lambda first_value, second_value: combine(first_value, second_value)


def is_a(*types: type) -> Function:
    return lambda value: isinstance(value, types)


_FUNCTIONS_AND_FILTERS: dict[str, Function] = {
    "average": _average,
    "bitwise_and": _bitwise(operator.and_),
    "bitwise_or": _bitwise(operator.or_),
    "bitwise_xor": _bitwise(operator.xor),
    "bool": _converter("bool", as_boolean),
    "clamp": _clamp,
    "combine": _combine,
    "cos": _of_float(math.cos),
    "flatten": _flatten,
    "float": _converter("float", float),
    "iif": _iif,
    "int": _int,
    "is_number": _is_number,
    "log": _log,
    "md5": _digest("md5"),
    "sha1": _digest("sha1"),
    "sha256": _digest("sha256"),
    "sha512": _digest("sha512"),
    "sin": _of_float(math.sin),
    "sqrt": _of_float(math.sqrt),
    "tan": _of_float(math.tan),
}
GLOBALS: dict[str, Any] = {
    **_FUNCTIONS_AND_FILTERS,
    "e": math.e,
    "max": _extreme(filters.do_max),
    "min": _extreme(filters.do_min),
    "pi": math.pi,
    "set": lambda value: set(value),
    "tau": math.tau,
    "tuple": lambda value: tuple(value),
    "zip": zip,
}
FILTERS: dict[str, Function] = {
    **_FUNCTIONS_AND_FILTERS,
    "add": _with_amount("add", operator.add),
    "base64_decode": _base64_decode,
    "base64_encode": _base64_encode,
    "contains": operator.contains,
    "from_json": _converter(
        "from_json", lambda text: json.loads(text, parse_constant=_refuse_constant)
    ),
    "is_defined": _is_defined,
    "multiply": _with_amount("multiply", operator.mul),
    "ord": ord,
    "random": lambda values: RENDERING.get().context.random.choice(values),
    "regex_findall": _findall,
    "regex_findall_index": _findall_index,
    "regex_match": _match,
    "regex_replace": _replace,
    "regex_search": _search,
    "round": _round,
    "to_json": _to_json,
}
TESTS: dict[str, Function] = {
    "contains": operator.contains,
    "is_number": _is_number,
    "list": is_a(list),
    "match": _match,
    "search": _search,
    "set": is_a(set),
    "string_like": is_a(str, bytes, bytearray),
    "tuple": is_a(tuple),
}
