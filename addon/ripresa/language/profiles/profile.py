"""The format of a profile's file."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from ripresa.language.errors import FlowError, Mistake, suggestion
from ripresa.language.steps.base import Model
from ripresa.language.steps.write_values import ValueType
from ripresa.language.yaml_source import read_yaml

_PLACEHOLDER = re.compile(r"\$\{(\w+)\}")
# For a device's own timer: whole seconds, and never 0, which most devices take for "no timer".
_ALWAYS_DEFINED = {"seconds": "([remaining | round(0, 'ceil') | int, 1] | max)"}


class Option(ValueType):
    # Without one, every flow has to give the option.
    default: Any = None


class Recipe(Model):
    """One form of write. The keys of `set` and `do` are patterns for attributes' names."""

    set: dict[re.Pattern[str], ValueType] = Field(default_factory=dict)
    do: dict[re.Pattern[str], ValueType] = Field(default_factory=dict)
    several: bool = False
    only_with: dict[str, bool] = Field(default_factory=dict)
    write: dict[str, Any]
    # Replaces keys of `write` when there is a `for`, to start the device's own timer.
    timed: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_one_verb(self) -> Self:
        if bool(self.set) == bool(self.do):
            raise ValueError("each entry of 'writes' has either 'set' or 'do'")
        return self

    def patterns(self, verb: str) -> dict[re.Pattern[str], ValueType]:
        return self.set if verb == "set" else self.do


class Profile(Model):
    name: ValueType = ValueType(type="level")
    options: dict[str, Option] = Field(default_factory=dict, validate_default=True)
    writes: tuple[Recipe, ...]

    @field_validator("options")
    @classmethod
    def _with_timer(cls, options: dict[str, Option]) -> dict[str, Option]:
        return {"timer": Option(type="switch", default=True)} | options

    def recipe_for(
        self, kind: str, verb: str, values: dict[str, Any], options: dict[str, Any]
    ) -> tuple[Recipe, dict[str, ValueType], dict[str, str]]:
        """The first recipe that fits, each value's type, and what the patterns' groups caught."""
        for recipe in self.writes:
            is_allowed = all(options.get(key) == value for key, value in recipe.only_with.items())
            if not is_allowed or (len(values) > 1 and not recipe.several):
                continue
            found = {key: _match(recipe.patterns(verb), key) for key in values}
            fits = {key: fit for key, fit in found.items() if fit}
            if len(fits) == len(values):
                caught = {"attribute": next(iter(values))}
                for _, groups in fits.values():
                    caught |= groups
                return recipe, {key: fit[0] for key, fit in fits.items()}, caught
        raise self._no_recipe(kind, verb, list(values))

    def _no_recipe(self, kind: str, verb: str, keys: list[str]) -> Mistake:
        def knows(verb: str, key: str) -> bool:
            return any(_match(recipe.patterns(verb), key) for recipe in self.writes)

        key = next((key for key in keys if not knows(verb, key)), None)
        if key is None:
            return Mistake(f"'{kind}' cannot write {' and '.join(keys)} in one step.", verb)
        other = "do" if verb == "set" else "set"
        words = {
            word
            for recipe in self.writes
            for pattern in recipe.patterns(verb)
            for word in re.findall(r"[a-z_]{2,}", pattern.pattern)
            if pattern.fullmatch(word)
        }
        hint = f" It goes under '{other}'." if knows(other, key) else suggestion(key, words)
        hint = hint or (f" It knows: {', '.join(sorted(words))}." if words else "")
        return Mistake(f"'{kind}' cannot {verb} '{key}'.{hint}", key)


def _match(
    patterns: dict[re.Pattern[str], ValueType], key: str
) -> tuple[ValueType, dict[str, str]] | None:
    for pattern, kind in patterns.items():
        if match := pattern.fullmatch(key):
            return kind, {name: text for name, text in match.groupdict().items() if text}
    return None


def read_profile(path: Path) -> Profile:
    try:
        status = path.stat()
        return _read(path, (status.st_mtime_ns, status.st_ctime_ns, status.st_size))
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error") or first["msg"]
        reason = f"{path}: {'/'.join(map(str, first['loc']))}: {cause}"
    except FlowError as error:
        reason = str(error)
    except (OSError, ValueError) as error:
        reason = f"{path}: {error}"
    raise Mistake(f"the profile cannot be used. {reason}", "device")


@lru_cache(maxsize=64)
def _read(path: Path, _version: tuple[int, int, int]) -> Profile:
    tree = read_yaml(path).data
    if not isinstance(tree, dict) or not isinstance(tree.get("define", {}), dict):
        raise ValueError("a profile is a mapping with 'writes'")
    defined = dict(_ALWAYS_DEFINED)
    for key, text in tree.pop("define", {}).items():
        defined[key] = _fill(str(text), defined)
    return Profile.model_validate(_fill(tree, defined))


def _fill(tree: Any, defined: dict[str, str]) -> Any:
    """Replaces `${name}` with the profile's own piece of text. Nothing of a flow passes here."""

    def piece(match: re.Match[str]) -> str:
        if match[1] not in defined:
            raise ValueError(f"'{match[1]}' is not under 'define'.{suggestion(match[1], defined)}")
        return defined[match[1]]

    if isinstance(tree, dict):
        return {_fill(key, defined): _fill(item, defined) for key, item in tree.items()}
    if isinstance(tree, list):
        return [_fill(item, defined) for item in tree]
    return _PLACEHOLDER.sub(piece, tree) if isinstance(tree, str) else tree
