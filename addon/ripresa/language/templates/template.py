"""One template: what it needs, and what it gives here or in Home Assistant."""

import re
from collections.abc import Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context as JinjaContext

from ripresa.language.context import Context, Remote
from ripresa.language.errors import TemplateError, brief
from ripresa.language.templates import Result, results
from ripresa.language.templates.limits import (
    MAX_OUTPUT_CHARACTERS,
    RENDERING,
    Rendering,
    allow,
    weigh,
)
from ripresa.language.templates.revival import REVIVED_NAMES, for_home_assistant, revive
from ripresa.language.templates.sandbox import SANDBOX
from ripresa.language.templates.time_functions import READ_THE_CLOCK

# Filters that take the name of another filter or test, and the position of that name.
_NAMED_BY_ARGUMENT = {"map": 0, "select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}
_BRACES = re.compile(r"\{\{[-+]?(.*?)-?\}\}", re.DOTALL)
_LOADS_A_FILE = (nodes.Import, nodes.FromImport, nodes.Include, nodes.Extends, nodes.Block)


class Template:
    """Parsed when made, and compiled when first rendered."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.error: str | None = None
        try:
            tree = SANDBOX.parse(source)
            every = list(tree.find_all(nodes.Node))
        except (jinja2.TemplateSyntaxError, RecursionError, ValueError) as error:
            self.error = getattr(error, "message", None) or str(error)
            tree, every = nodes.Template([]), []
        callees = [node.node for node in every if isinstance(node, nodes.Call)]
        called = {node.name for node in callees if isinstance(node, nodes.Name)}
        read = {n.name for n in every if isinstance(n, nodes.Name) and n.ctx == "load"}
        filters = {node.name for node in every if isinstance(node, nodes.Filter)}
        self.names = frozenset(read - called - {"loop"})
        self.used_whole = _used_whole(every)
        self.reads_clock = not READ_THE_CLOCK.isdisjoint(called | filters)
        self.is_local = (
            "states" not in read
            and all(name in SANDBOX.globals for name in called.difference(_own_callables(every)))
            and all(map(_is_allowed, every))
        )
        lone = _lone_expression(tree) and _BRACES.fullmatch(source)
        self._expression = lone[1] if lone else None
        self._globals = {name: SANDBOX.globals[name] for name in read if name in SANDBOX.globals}
        self._read = tuple(read)
        self._revived = tuple(REVIVED_NAMES & read)

    @cached_property
    def _compiled(self) -> jinja2.Template:
        tree = SANDBOX.parse(self.source)
        if self._expression and (expression := _lone_expression(tree)):
            assign = nodes.Assign(nodes.Name("result", "store"), expression, lineno=1)
            tree = nodes.Template([assign], lineno=1)
        return SANDBOX.from_string(SANDBOX.with_limits(tree))

    def render(self, variables: Mapping[str, Any], context: Context, result: Result) -> Any:
        if not self.is_local:
            raise TemplateError(f"The template {brief(self.source)} needs Home Assistant.")
        try:
            compiled = self._compiled
            token = RENDERING.set(Rendering(context))
            try:
                return _finish(self._evaluate(compiled, variables, context), result)
            finally:
                RENDERING.reset(token)
        except Exception as error:
            reason = "it calls itself too deeply" if isinstance(error, RecursionError) else error
            raise TemplateError(f"The template {brief(self.source)} failed: {reason}") from error

    def _evaluate(
        self, compiled: jinja2.Template, variables: Mapping[str, Any], context: Context
    ) -> Any:
        visible = self._globals.copy()
        for name in self._read:
            if name in variables:
                visible[name] = variables[name]
        for name in self._revived:
            if name in visible:
                visible[name] = revive(name, visible[name], context.zone)
        scope = JinjaContext(SANDBOX, visible, None, {})
        text = SANDBOX.concat(compiled.root_render_func(scope))
        return scope.vars["result"] if self._expression else _as_output(text)

    async def render_remotely(
        self, variables: Mapping[str, Any], remote: Remote, result: Result
    ) -> Any:
        prelude, sent = for_home_assistant(self.names, self.names - self.used_whole, variables)
        # Home Assistant parses whatever it renders, so text travels inside a list.
        if result is Result.EXACT and self._expression:
            assign = f"{{% set result = ({self._expression}) %}}"
            listed = "result is iterable and result is not string and result is not mapping"
            is_text, text = await remote.render_template(
                f"{prelude}{assign}{{{{ [result is string or result is undefined, "
                f"'' ~ (result | list if result is defined and {listed} else result)] }}}}",
                sent,
            )
            return results.plain(text if is_text else results.literal(text))
        # The block's name would hide a variable of that name from the template inside it.
        block = f"{{% set ripresa_text %}}{self.source}{{% endset %}}{{{{ [ripresa_text] }}}}"
        [text] = await remote.render_template(prelude + block, sent)
        return _finish(text.strip(), result)


def _as_output(text: str) -> str:
    allow(len(text), MAX_OUTPUT_CHARACTERS)
    return text.strip()


def _finish(value: Any, result: Result) -> Any:
    kind = type(value)
    if result is not Result.TEXT and (kind is bool or (kind is int and value.bit_length() < 999)):
        return value
    if kind is not str:
        weigh(value)
    if result is Result.EXACT:
        if kind is int:
            str(value)  # Raises for a number too long for JSON to hold.
        return "" if isinstance(value, jinja2.Undefined) else results.plain(value)
    if result is Result.PARSED and kind in (list, dict) and results.is_plain(value):
        # Printing and parsing it would give the same, slowly.
        return results.plain(value)
    text = results.plain(_as_output(str(value)))
    return text if result is Result.TEXT else results.parse(text)


def _lone_expression(tree: nodes.Template) -> nodes.Expr | None:
    match tree.body:
        case [nodes.Output(nodes=[only])] if not isinstance(only, nodes.TemplateData):
            return only
    return None


def _used_whole(every: list[nodes.Node]) -> frozenset[str]:
    """The names that are used for more than looking up a key."""
    looked_in = set()
    for node in every:
        match node:
            case (
                nodes.Getitem(node=inner)
                | nodes.Getattr(node=inner, attr="get")
                | nodes.Operand(expr=inner, op="in" | "notin")
            ):
                looked_in.add(id(inner))
    return frozenset(n.name for n in every if isinstance(n, nodes.Name) and id(n) not in looked_in)


def _own_callables(every: list[nodes.Node]) -> Iterator[str]:
    yield from ("loop", "caller")
    for node in every:
        match node:
            case nodes.Macro(name=name):
                yield name
            case nodes.Assign(target=nodes.Name(name=name), node=nodes.Call()):
                yield name


def _is_allowed(node: nodes.Node) -> bool:
    if isinstance(node, nodes.Test):
        return node.name in SANDBOX.tests
    if not isinstance(node, nodes.Filter):
        return not isinstance(node, _LOADS_A_FILE)
    if node.name not in _NAMED_BY_ARGUMENT:
        return node.name in SANDBOX.filters
    known = SANDBOX.filters if node.name == "map" else SANDBOX.tests
    named = node.args[_NAMED_BY_ARGUMENT[node.name] :][:1]
    return node.dyn_args is None and all(
        isinstance(name, nodes.Const) and name.value in known for name in named
    )


@lru_cache(maxsize=4096)
def template(source: str) -> Template:
    return Template(source)
