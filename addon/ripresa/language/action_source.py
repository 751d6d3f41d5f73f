"""What a Python file says about its actions, learnt without running it."""

import ast
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ripresa.language.errors import suggestion
from ripresa.language.steps.base import EffectClass

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    effect: EffectClass = "once"
    # Only a flow's author may make a step free, or an action could slip past every budget.
    cost_units: float = Field(1, ge=1)
    timeout_s: float = Field(300, gt=0)
    max_parallel: int = Field(4, ge=1, le=64)
    # It has a function that says whether a call landed.
    landed: bool = False


@dataclass(frozen=True, slots=True)
class Code:
    """Of some statements. Comments, docstrings and layout do not change the digest."""

    digest: str
    imports: frozenset[str]


@dataclass(frozen=True, slots=True)
class Source:
    text: str
    code: Code
    # Each action's options, and the part of the file that it depends on.
    actions: dict[str, tuple[Options, Code]]


def read_source(text: str) -> Source:
    """Raises SyntaxError, also for an action that is declared wrongly."""
    with warnings.catch_warnings(action="ignore"):
        module = ast.parse(text)
    statements = [_Statement(node) for node in _split(module.body)]
    decorators = set(_spellings(module))
    declared = {
        statement: options
        for statement in statements
        if isinstance(statement.node, Function)
        and (options := _options(statement.node, decorators))
    }
    binders = defaultdict(list)
    for statement in statements:
        for name in statement.binds:
            binders[name].append(statement)
    # Any statement that is more than a definition may matter to every action.
    needed = _reach(list(declared), binders)
    loose = [
        statement
        for statement in statements
        if not statement.binds or (statement.is_decorated and statement not in needed)
    ]
    actions = {}
    for statement, options in declared.items():
        reached = _reach([statement, *loose], binders)
        [name] = statement.binds
        actions[name] = (options, _code([each for each in statements if each in reached]))
    return Source(text, _code(statements), actions)


class _Statement:
    def __init__(self, node: ast.stmt) -> None:
        self.node = node
        self.binds = _defined_by(node)
        self.is_decorated = bool(getattr(node, "decorator_list", None))
        self.is_import = isinstance(node, ast.Import | ast.ImportFrom)
        self.digest = sha256(repr(_essence(node)).encode()).hexdigest()
        self.uses: set[str] = set()
        self.imports: set[str] = set()
        for inner in ast.walk(node):
            if isinstance(inner, ast.Name):
                self.uses.add(inner.id)
            elif isinstance(inner, ast.Constant) and isinstance(inner.value, str):
                # An annotation may be in quotes.
                self.uses.add(inner.value)
            elif isinstance(inner, ast.Import):
                self.imports.update(alias.name for alias in inner.names)
            elif isinstance(inner, ast.ImportFrom) and inner.module:
                self.imports.add(inner.module)


def _split(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """One name for each import, and nothing that importing the file would not run."""
    for node in body:
        if isinstance(node, ast.Import):
            yield from (ast.Import([alias]) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (ast.ImportFrom(node.module, [alias], node.level) for alias in node.names)
        elif isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'":
            yield from node.orelse
        elif not _is_docstring(node):
            yield node


def _defined_by(node: ast.stmt) -> set[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {node.name}
        case ast.Import(names=[alias]) | ast.ImportFrom(names=[alias]) if alias.name != "*":
            return {alias.asname or alias.name.partition(".")[0]}
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
    return set()


def _reach(start: list[_Statement], binders: dict[str, list[_Statement]]) -> set[_Statement]:
    reached: set[_Statement] = set()
    while start:
        if (statement := start.pop()) not in reached:
            reached.add(statement)
            start += [other for name in statement.uses for other in binders.get(name, ())]
    return reached


def _code(statements: list[_Statement]) -> Code:
    # Tools sort imports, and that changes nothing.
    digests = sorted(each.digest for each in statements if each.is_import)
    digests += [each.digest for each in statements if not each.is_import]
    imports = frozenset(name for each in statements for name in each.imports)
    return Code(sha256("".join(digests).encode()).hexdigest(), imports)


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _essence(node: Any) -> Any:
    """`ast.dump` differs between Pythons, so an upgrade would quarantine runs."""
    if isinstance(node, list):
        return [_essence(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        return ["f", [_essence(part) for part in node.values if _essence(part) != "''"]]
    if not isinstance(node, ast.AST):
        return node
    fields = sorted(
        (name, value) for name, value in ast.iter_fields(node) if value not in (None, [])
    )
    return [type(node).__name__, [(name, _essence(value)) for name, value in fields]]


def _spellings(module: ast.Module) -> Iterator[str]:
    """How the file can write the decorator."""
    yield from ("action", "ripresa.action")
    for node in module.body:
        if isinstance(node, ast.ImportFrom) and node.module in ("ripresa", "ripresa.actions"):
            yield from (name.asname for name in node.names if name.name == "action" and name.asname)
        elif isinstance(node, ast.Import):
            yield from (f"{name.asname}.action" for name in node.names if name.name == "ripresa")


def _options(function: Function, spellings: set[str]) -> Options | None:
    for decorator in function.decorator_list:
        call = decorator if isinstance(decorator, ast.Call) else ast.Call(decorator, [], [])
        if ast.unparse(call.func) not in spellings:
            continue
        try:
            if call.args:
                raise ValueError("give each option by name. Its name is the function's.")
            return Options(**{str(given.arg): _literal(given) for given in call.keywords})
        except ValueError as error:
            reason = str(error)
            if isinstance(error, ValidationError):
                reason = f"{error.errors()[0]['loc'][0]}: {error.errors()[0]['msg']}."
            where = (None, decorator.lineno, None, None)
            raise SyntaxError(f"action '{function.name}': {reason}", where) from None
    return None


def _literal(given: ast.keyword) -> Any:
    name = given.arg or "**"
    if name not in Options.model_fields:
        raise ValueError(f"unknown option '{name}'.{suggestion(name, Options.model_fields)}")
    if name == "landed":
        return ast.unparse(given.value) != "None"
    if not isinstance(given.value, ast.Constant):
        raise ValueError(f"write '{name}' as a plain value. It is read without running the file.")
    return given.value.value
