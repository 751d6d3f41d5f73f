"""What a step's handler works with, and the registry of handlers.

A handler is entered again and again until it calls `finish` or raises. Between entries it keeps
nothing but `cursor.state`. It renders and asks first and changes things afterwards, because
rendering may leave it by `Needed`.
"""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from enum import Enum, auto
from typing import Any, TypeVar

from pydantic_core import to_json

from ripresa.engine import budget, scope, strands
from ripresa.engine.errors import Needed, StepError
from ripresa.engine.run import Deferred, Frame, Role, Run, Strand, Wait
from ripresa.engine.world import World
from ripresa.language.flow import Budget
from ripresa.language.steps.base import Step
from ripresa.language.values import Condition, Context, TemplateError, Value

HOME_ASSISTANT = "home_assistant"
# Larger results are left out of the history, which would otherwise grow faster than the run.
MAX_LOGGED_BYTES = 4096

NO_LIMITS = Budget(max_transitions=None, max_state_bytes=None, max_for_each_items=None)
_NO_CONTEXT = Context(now=0)


class Charge(Enum):
    """When a kind of step is charged its transition."""

    AT_ONCE = auto()
    AT_END = auto()  # waits
    RESERVED = auto()  # effects
    NEVER = auto()  # containers


@dataclass(slots=True, frozen=True)
class Handler:
    enter: Callable[["Cursor", Any], None]
    charge: Charge
    # After a failure it goes on from its state when retried, so finished work is not redone.
    resumes: bool
    # A failure in one of its blocks comes back to it as news, and does not fail the step.
    catches: bool


HANDLERS: dict[type[Step], Handler] = {}

S = TypeVar("S", bound=Step)


def handles(
    *kinds: type[S], charge: Charge, resumes: bool = False, catches: bool = False
) -> Callable[[Callable[["Cursor", S], None]], Callable[["Cursor", S], None]]:
    def register(enter: Callable[["Cursor", S], None]) -> Callable[["Cursor", S], None]:
        keeps_state = resumes or charge in (Charge.NEVER, Charge.RESERVED)
        for kind in kinds:
            HANDLERS[kind] = Handler(enter, charge, keeps_state, catches)
        return enter

    return register


class Cursor:
    """One strand of one run, at its present step."""

    __slots__ = ("answers", "exempt", "limits", "plan", "renders", "run", "strand", "world")

    def __init__(
        self, world: World, run: Run, strand: Strand, answers: dict[str, Any] | None = None
    ) -> None:
        self.world = world
        self.run = run
        self.strand = strand
        self.plan = world.plan(strand.definition or run.definition)
        self.answers = answers or {}
        # Gives each template a seed of its own for `random`.
        self.renders = 0
        # Cleaning up must work when the budget is spent.
        self.exempt = strand.role is not Role.MAIN
        self.limits = NO_LIMITS if self.exempt else self.plan.flow.budget

    @property
    def frame(self) -> Frame:
        return self.strand.frames[-1]

    @property
    def step(self) -> Step:
        frame = self.strand.frames[-1]
        return self.plan.blocks[frame.block][frame.index]

    @property
    def state(self) -> dict[str, Any] | None:
        return self.strand.frames[-1].state

    @state.setter
    def state(self, state: dict[str, Any] | None) -> None:
        self.strand.frames[-1].state = state

    @property
    def news(self) -> dict[str, Any]:
        return self.strand.news or {}

    # Reading

    def variables(self, names: Iterable[str]) -> dict[str, Any]:
        return scope.visible(self.run, self.strand, names)

    def render(self, value: Value, extra: dict[str, Any] | None = None) -> Any:
        if value.is_constant:
            return value.render({}, _NO_CONTEXT)
        variables = self.variables(value.names) if value.names else {}
        if extra:
            extra = {name: extra[name] for name in value.names if name in extra}
            variables.update(extra)
        run = self.run
        self.renders += 1
        context = self.world.context(f"{run.id}/{run.revision}/{run.counter}/{self.renders}")
        if value.is_local:
            return value.render(variables, context)
        key = to_json([type(value).__name__, value.source, extra]).decode()
        return self._answer(key, "render", (value, variables, context), HOME_ASSISTANT)

    def test(self, condition: Condition, extra: dict[str, Any] | None = None) -> bool | None:
        """None if it cannot be evaluated, which in Home Assistant fails no script."""
        try:
            return bool(self.render(condition, extra))
        except TemplateError as error:
            self.log("condition_error", str(error))
            return None

    def ask(self, kind: str, request: Any, link: str | None = None) -> Any:
        """The answer of the runtime's function for `kind`. The request is JSON."""
        return self._answer(to_json([kind, request]).decode(), kind, request, link)

    def _answer(self, key: str, kind: str, request: Any, link: str | None) -> Any:
        if key not in self.answers:
            if link:
                self.require(link)
            raise Needed(key, kind, request, link)
        answer = self.answers[key]
        if isinstance(answer, Exception):
            raise answer
        return answer

    def require(self, link: str) -> None:
        if self.world.link(link) is None:
            name = link.replace("_", " ").title()
            raise StepError(
                "not_configured", f"This step needs {name}, which is not set up.", fatal=True
            )

    # Changing

    def log(self, what: str, detail: Any = None) -> None:
        self.run.log(self.world.now, what, self.frame.path, detail)

    def check_room(self, values: dict[str, Any]) -> dict[tuple[int, str], int]:
        """Where each variable would go, and its size. Raises if they would not fit."""
        entries = {
            (scope.home_of(self.run, self.strand, name), name): scope.size_of(name, value)
            for name, value in values.items()
        }
        budget.check(self.limits, "state_bytes", scope.state_bytes_with(self.run, entries))
        return entries

    def assign(self, values: dict[str, Any]) -> int:
        """Sets all of the variables or, past the limit, none. Returns their size."""
        run, entries = self.run, self.check_room(values)
        for key, size in entries.items():
            self.strand.locals.pop(key[1], None)
            scope.store(run, key, values[key[1]], size)
        return sum(entries.values())

    def check_spending(self, cost: float, tokens: int = 0) -> None:
        if not self.exempt:
            budget.check_spending(self.world, self.run, self.limits, cost, tokens)

    def spend(self, cost: float, tokens: int = 0, charged_at: float | None = None) -> None:
        if not self.exempt:
            budget.spend(self.world, self.run, cost, tokens, charged_at)

    def push(self, name: str) -> None:
        """Runs one of the step's blocks. The handler is entered again when that ends."""
        frame = self.frame
        if frame.state is None:
            frame.state = {}
        self.strand.frames.append(Frame(f"{frame.path}/{name}"))
        self.strand.news = None

    def park(self, kind: str, **options: Any) -> Wait:
        if self.state is None:
            self.state = {}
        return strands.park(self.world, self.run, self.strand, kind, **options)

    def time_left_s(self, kind: str = "wait") -> float | None:
        due = self.run.timers.get(strands.timer(kind, self.strand))
        return None if due is None else max(due - self.world.now, 0.0)

    def finish(self, result: Any = None, *, output: Any = None, counted: bool = False) -> None:
        """Completes the step: charges it, stores its result and moves to the next.

        `counted`: a step inside it has used up the transition that it reserved.
        """
        run, step = self.run, self.step
        charge = HANDLERS[type(step)].charge
        if charge is Charge.AT_END:
            budget.check_transition(run, self.limits)
            self.check_spending(step.cost_units or 0)
        if step.response_variable and step.kind != "stop":
            size = self.assign({step.response_variable: result})
        else:
            size = len(to_json(result)) if result is not None else 0
        if charge is Charge.AT_END:
            self.spend(step.cost_units or 0)
        if charge is not Charge.NEVER and not counted:
            self.count_transition()
        if step.undo and not self.exempt and "unsent" not in (self.state or ()):
            self._remember_undo()
        if result is not None:
            output = result if size <= MAX_LOGGED_BYTES else {"omitted_bytes": size}
        self.tell_outer("step", result)
        self.log("step", output)
        self.skip()

    def tell_outer(self, what: str, value: Any) -> None:
        """For an enclosing step that keeps `heard` in its state, to learn how its block went."""
        for frame in self.strand.frames[:-1]:
            if frame.state and "heard" in frame.state:
                frame.state["heard"].append([what, value])

    def count_transition(self) -> None:
        if not self.exempt:
            self.run.usage.transitions += 1
            self.run.spins = self.run.crashes = 0

    def skip(self) -> None:
        """Moves to the next step."""
        frame = self.frame
        self.reset_step()
        frame.index = len(self.plan.blocks[frame.block]) if frame.single else frame.index + 1
        frame.retries = 0

    def reset_step(self) -> None:
        """Forgets what the present step has begun."""
        run, strand = self.run, self.strand
        state = self.state
        if state is not None:
            if "items" in state:
                run.take(state["items"])
            if state.get("timed"):
                run.clear_timer(strands.timer("for", strand))
            run.clear_timer(strands.timer("wait", strand))
            self.state = None
        run.reserve(strand, False)
        if strand.wait:
            strands.wake(self.world, run, strand)
        strand.news = None

    def _remember_undo(self) -> None:
        block = f"{self.frame.path}/undo"
        seen = self.variables(self.plan.names(block) - {"run"})
        self.run.undos += 1
        self.run.put(f"undo:{self.run.undos}", asdict(Deferred(self.plan.hash, block, None, seen)))
