"""Jinja's immutable sandbox, with the limits checked at every loop round, call and filter.

Whatever can make a large value in a single operation is checked before it runs. The environment's
globals, filters and tests are the allow-list: a template that needs more goes to Home Assistant.
"""

import re
from collections.abc import Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import Any

from jinja2 import Undefined, nodes, pass_context
from jinja2.runtime import Context as JinjaContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from ripresa.language.templates import functions, time_functions
from ripresa.language.templates.functions import Function
from ripresa.language.templates.limits import (
    MAX_INTEGER_BITS,
    MAX_MADE,
    RENDERING,
    allow,
    interruptible,
    weigh,
)
from ripresa.language.templates.results import as_key

# Filters and methods for which a number is a size.
_PADDING = {"batch", "center", "ljust", "rjust", "slice", "to_bytes", "zfill"}
# Those that can repeat an argument at each character, line or level of their subject.
_REPEATING = {"expandtabs", "indent", "tojson", "translate", "wordwrap"}
# Those that print the whole of a nested value.
_PRINTING = {"format", "join", "pprint", "string", "tojson"}
# The width and the precision of each field. `*` and `{` take them from an argument.
_PERCENT_STYLE = re.compile(r"%(?:\(\w*\))?[-+ #]*(\d*\*?)\.?(\d*\*?)")
_BRACE_STYLE = re.compile(r"\{[^{}:]*:(?:[^{}]?[<>=^])?[-+ #]*(\d*\{?)[,_]?\.?(\d*\{?)")
_SLOW_PER_ITEM = {"reject", "rejectattr", "select", "selectattr", "sum"}
# Some filters take time by the square of a text this long, with no call that checks the deadline.
_LONG_TEXT = 2_000
_SEQUENCES = (str, bytes, list, tuple)
_DICT_ATTRIBUTES = frozenset(dir(dict))


def _allow_format(style: re.Pattern[str], text: str, arguments: tuple[Any, ...]) -> None:
    # One argument may fill any number of fields.
    allow((text.count("{") + text.count("%(")) * weigh(arguments), MAX_MADE)
    widths = [width for widths in style.findall(text) for width in widths]
    allow(sum(int(width) for width in widths if width.isdecimal()))
    if "*" in widths or "{" in widths:
        _allow_numbers(arguments)


def _allow_numbers(arguments: Iterable[Any]) -> None:
    for argument in arguments:
        if isinstance(argument, dict):
            _allow_numbers(argument.values())
        elif isinstance(argument, int):
            allow(abs(argument))


def _allow_operation(name: str, subject: Any, arguments: tuple[Any, ...]) -> None:
    if name in _PADDING:
        _allow_numbers(arguments)
    elif name in _REPEATING:
        sizes = (abs(each) if isinstance(each, int) else weigh(each) for each in arguments)
        allow(weigh(subject) * max(sizes, default=0), MAX_MADE)
    elif name == "replace" and len(arguments) >= 2:
        allow(_as_text(subject).count(_as_text(arguments[0])) * len(_as_text(arguments[1])))
    elif name in _PRINTING:
        weigh((subject, arguments))
        if name == "format":
            _allow_format(_PERCENT_STYLE, _as_text(subject), arguments)
        elif name == "join" and arguments and isinstance(arguments[0], Sized):
            allow(len(subject) * len(arguments[0]))


def _as_text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(_weighed(value))


def _made(value: Any, given: Any = None) -> Any:
    """Many values that each keep to the limit must not fill the memory either."""
    if isinstance(value, _SEQUENCES) and value is not given:
        RENDERING.get().count(len(value))
    return _sized(value)


def _sized(value: Any) -> Any:
    if isinstance(value, _SEQUENCES):
        allow(len(value))
    return value


def _weighed(value: Any) -> Any:
    weigh(value)
    return value


def _paced(items: Iterable[Any]) -> Iterator[Any]:
    tick = RENDERING.get().tick
    for item in items:
        tick()
        yield item


def _limited(name: str, function: Function) -> Function:
    wants = getattr(getattr(function, "jinja_pass_arg", None), "name", None)

    # Taking the context also keeps Jinja from running the filter while it compiles.
    @pass_context
    def limited(context: JinjaContext, value: Any, /, *args: Any, **kwargs: Any) -> Any:
        RENDERING.get().tick()
        if name == "join":
            value = list(value)
        elif name in _SLOW_PER_ITEM and value:
            value = _paced(value)
        _allow_operation(name, value, (*args, *kwargs.values()))
        given = {"context": context, "eval_context": context.eval_ctx, "environment": SANDBOX}
        first = (given[wants], value) if wants else (value,)
        if isinstance(value, str) and len(value) > _LONG_TEXT:
            with interruptible():
                return _made(function(*first, *args, **kwargs), value)
        return _made(function(*first, *args, **kwargs), value)

    return limited


class _Limiter(NodeTransformer):
    """Routes loops, `~`, `in` and literals, for which the sandbox has no hook, through filters."""

    def _through(self, name: str, node: nodes.Node) -> nodes.Filter:
        return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = self._through("(paced)", node.iter)
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Node:
        self.generic_visit(node)
        return self._through("(concat)", nodes.List(node.nodes, lineno=node.lineno))

    def visit_Operand(self, node: nodes.Operand) -> nodes.Node:
        self.generic_visit(node)
        if node.op in ("in", "notin"):
            node.expr = self._through("(keys)", node.expr)
        return node

    def visit_List(self, node: nodes.Node) -> nodes.Node:
        self.generic_visit(node)
        is_target = getattr(node, "ctx", "load") != "load"
        return node if is_target else self._through("(weighed)", node)

    visit_Dict = visit_Tuple = visit_List


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(
            extensions=["jinja2.ext.loopcontrols", "jinja2.ext.do"],
            finalize=lambda value: value if type(value) is str else _weighed(value),
            optimized=False,
        )
        # It draws from the process's own random numbers.
        del self.globals["lipsum"]
        for module in (functions, time_functions):
            self.globals.update(module.GLOBALS)
            self.filters.update(module.FILTERS)
            self.tests.update(module.TESTS)
        self.filters = {name: _limited(name, each) for name, each in self.filters.items()}
        self.filters["(paced)"] = pass_context(lambda _, items: _paced(items))
        self.filters["(keys)"] = lambda value: _Keys(value) if type(value) is dict else value
        self.filters["(weighed)"] = _weighed
        self.filters["(concat)"] = lambda parts: "".join(map(str, _weighed(parts)))

    def with_limits(self, tree: nodes.Template) -> nodes.Template:
        _Limiter().visit(tree)
        tree.set_environment(self)
        return tree

    @staticmethod
    def concat(parts: Iterable[str]) -> str:
        kept, size = [], 0
        for part in parts:
            size += len(part)
            allow(size)
            kept.append(part)
        return "".join(kept)

    def call_binop(self, context: JinjaContext, operator: str, left: Any, right: Any) -> Any:
        if operator == "+":
            return _sized(left + right)
        if isinstance(left, int) and isinstance(right, int):
            if operator == "*":
                allow(left.bit_length() + right.bit_length(), MAX_INTEGER_BITS)
            elif operator == "**":
                allow((abs(left).bit_length() - 1) * max(right, 0), MAX_INTEGER_BITS)
        elif operator == "*":
            for items, times in ((left, right), (right, left)):
                if isinstance(items, _SEQUENCES) and isinstance(times, int):
                    allow((weigh(items) - 1) * times)
        elif operator == "%" and isinstance(left, str | bytes):
            _allow_operation("format", left, right if isinstance(right, tuple) else (right,))
        return _made(self.binop_table[operator](left, right))

    def call(self, context: JinjaContext, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        RENDERING.get().tick()
        method = getattr(function, "__wrapped__", function)
        owner = None if isinstance(method, Undefined) else getattr(method, "__self__", None)
        if isinstance(owner, str | bytes | int):
            if method.__name__ == "join" and args:
                args = (list(args[0]), *args[1:])
                _allow_operation("join", args[0], (owner,))
            elif method.__name__ in ("format", "format_map"):
                _allow_format(_BRACE_STYLE, str(owner), _weighed((*args, *kwargs.values())))
            else:
                _allow_operation(method.__name__, owner, (*args, *kwargs.values()))
        elif isinstance(owner, dict) and method.__name__ == "get" and args:
            return _sized(owner.get(_stored_key(owner, args[0]), *args[1:], **kwargs))
        return _made(super().call(context, function, *args, **kwargs))

    def getitem(self, obj: Any, argument: Any) -> Any:
        return super().getitem(obj, _stored_key(obj, argument) if type(obj) is dict else argument)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if type(obj) is dict and attribute in obj and attribute not in _DICT_ATTRIBUTES:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        if isinstance(obj, Namespace):
            return not attr.startswith(("__", "_Namespace"))
        return super().is_safe_attribute(obj, attr, value)


def _stored_key(mapping: dict[Any, Any], key: Any) -> Any:
    """JSON keeps a mapping's numeric keys as text, and `rooms[1]` must still find them."""
    if isinstance(key, int | float) and key not in mapping and as_key(key) in mapping:
        return as_key(key)
    return key


@dataclass(slots=True)
class _Keys:
    mapping: dict[Any, Any]

    def __contains__(self, key: Any) -> bool:
        return _stored_key(self.mapping, key) in self.mapping


SANDBOX = Sandbox()
