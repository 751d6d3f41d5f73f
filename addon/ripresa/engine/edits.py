"""What an edit to a flow has changed about its steps."""

from collections import defaultdict
from collections.abc import Iterator
from operator import eq
from typing import Any

from ripresa.engine.plan import Plan
from ripresa.language.steps.base import EffectStep, Step
from ripresa.language.steps.children import RunFlowStep, StartFlowsStep
from ripresa.language.steps.waits import Approval, ApprovalStep
from ripresa.language.steps.write import is_by_profile

# Keys that change how a step reads or is counted, and not what it does.
_COSMETIC = {"id", "alias", "response_variable", "cost_units", "continue_on_error", "undo"}


def acts(step: Step) -> bool:
    return isinstance(step, EffectStep | StartFlowsStep | RunFlowStep)


def _reduced(tree: Any, as_asked: bool) -> Any:
    """Each write by a built-in profile either as its flow asked for it, or as it was expanded."""
    if isinstance(tree, list):
        return [_reduced(item, as_asked) for item in tree]
    if not isinstance(tree, dict):
        return tree
    reduced = {key: _reduced(item, as_asked) for key, item in tree.items()}
    asked = reduced.pop("from_profile", None) if is_by_profile(tree) else None
    return asked if asked and as_asked else reduced


def is_same(old: Plan, old_path: str, new: Plan, new_path: str) -> bool:
    """Whether two steps are alike in everything, but for the release of their profiles."""
    return any(map(eq, _forms(old, old_path), _forms(new, new_path)))


def _forms(plan: Plan, path: str) -> list[Any]:
    key = f"forms:{path}"
    if key not in plan.memo:
        tree = plan.steps[path].model_dump(mode="json", exclude_defaults=True)
        plan.memo[key] = [_reduced(tree, as_asked) for as_asked in (True, False)]
    result: list[Any] = plan.memo[key]
    return result


def _signature(plan: Plan, path: str, as_asked: bool) -> str:
    switched = [plan.steps[outer].enabled for outer in plan.ancestors(path)]
    own = plan.steps[path].model_dump(mode="json", exclude=_COSMETIC, exclude_defaults=True)
    return repr([_reduced(own, as_asked), *(v.source for v in switched if v is not None)])


def _signatures(plan: Plan) -> dict[str, list[str]]:
    """Of each effect, in the order of the file: as it was asked for, and as it was expanded."""
    if "signatures" not in plan.memo:
        plan.memo["signatures"] = {
            path: [_signature(plan, path, as_asked) for as_asked in (True, False)]
            for path, step in plan.steps.items()
            if acts(step) and path.startswith("sequence/")
        }
    result: dict[str, list[str]] = plan.memo["signatures"]
    return result


def approvals_before(plan: Plan, path: str) -> list[Approval]:
    found = []
    for earlier, step in plan.steps.items():
        if earlier == path:
            break
        if isinstance(step, ApprovalStep) and not (step.enabled and step.enabled.source is False):
            found.append(step.approval)
    return found


def stricter(old: list[Approval], new: list[Approval]) -> bool:
    """Whether some new approval has no old one that would have satisfied it."""
    unused = list(old)
    for wanted in sorted(new, key=lambda approval: len(approval.approvers) or float("inf")):
        for given in unused:
            if not wanted.approvers or (
                given.approvers and set(given.approvers) <= set(wanted.approvers)
            ):
                unused.remove(given)
                break
        else:
            return True
    return False


def edits_between(old: Plan, new: Plan) -> dict[str, str]:
    """For each effect of the old plan that the new one would not allow, why not."""
    key = f"edits:{new.hash}"
    if key not in old.memo:
        old.memo[key] = found = {}
        for path, heir in _heirs(old, new):
            if heir is None:
                found[path] = "was changed or removed"
            elif stricter(approvals_before(old, path), approvals_before(new, heir)):
                found[path] = "is now behind a new or stricter approval"
    result: dict[str, str] = old.memo[key]
    return result


def _heirs(old: Plan, new: Plan) -> Iterator[tuple[str, str | None]]:
    """Pairs each old effect with the first new one that is like it and not yet taken.

    A new release of a profile is no edit, and nor is another way to ask for the same write.
    """
    effects = list(_signatures(new).items())
    places: dict[str, set[int]] = defaultdict(set)
    for place, (_, signatures) in enumerate(effects):
        for signature in signatures:
            places[signature].add(place)
    for path, signatures in _signatures(old).items():
        heir = None
        if alike := [min(places[each]) for each in signatures if places[each]]:
            heir, taken = effects[min(alike)]
            for signature in taken:
                places[signature].discard(min(alike))
        yield path, heir
