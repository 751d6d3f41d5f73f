"""Where settings come from: flags, then `RIPRESA_*` variables, then the add-on's options.json.

It needs no pydantic, which would double the time of a command that only has to find the engine.
"""

import json
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

VARIABLE_PREFIX = "RIPRESA_"
OPTIONS_FILE = "options.json"


class SettingsError(Exception):
    """One line that names the setting and says what to do. It never quotes a secret."""


class Address(NamedTuple):
    host: str
    port: int


def as_address(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    host, _, port = value.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError("write it like 127.0.0.1:8099")
    return Address(host.strip("[]"), int(port))


def as_folder(path: str | Path) -> Path:
    return Path(os.path.expanduser(path)).absolute()


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def variable_of(name: str) -> str:
    return VARIABLE_PREFIX + name.upper()


class Given(NamedTuple):
    value: Any
    source: str

    def wrong(self, name: str, reason: str) -> SettingsError:
        return SettingsError(f"Setting {name} (from {self.source}) is wrong: {reason}.")


def given_settings(
    names: Collection[str], flags: Mapping[str, Any], environment: Mapping[str, str]
) -> dict[str, Given]:
    """Unchecked. `names` are looked for in the environment, and options.json in the data folder."""
    given = _from_environment(names, environment) | _from_flags(flags)
    shared_data = Path(environment.get("XDG_DATA_HOME") or "~/.local/share")
    given.setdefault("data", Given(shared_data / "ripresa", "the default"))
    return _from_options(Path(os.path.expanduser(given["data"].value), OPTIONS_FILE)) | given


def _filled(items: Iterable[tuple[str, Any, str]]) -> dict[str, Given]:
    """A blank is no setting: forms and Compose files leave them for what was not filled in."""
    given = {}
    for name, value, source in items:
        trimmed = value.strip() if isinstance(value, str) else value
        if trimmed is not None and trimmed != "":
            given[name] = Given(trimmed, source)
    return given


def _from_flags(flags: Mapping[str, Any]) -> dict[str, Given]:
    return _filled((name, value, flag_of(name)) for name, value in flags.items())


def nearest(typed: str, names: Iterable[str], likeness: float = 0.6) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(typed, list(names), 1, likeness)), None)


def _from_environment(names: Collection[str], environment: Mapping[str, str]) -> dict[str, Given]:
    known = {"SUPERVISOR_TOKEN": "supervisor_token"} | {variable_of(name): name for name in names}
    for variable in environment:
        # Other programs may use the prefix too, so only a near miss is taken for a typing error.
        if variable.startswith(VARIABLE_PREFIX) and variable not in known:
            typed = variable.removeprefix(VARIABLE_PREFIX).lower()
            if meant := nearest(typed, names, likeness=0.85):
                raise SettingsError(f"No setting {variable}. Did you mean {variable_of(meant)}?")
    return _filled((name, environment.get(variable), variable) for variable, name in known.items())


def _from_options(path: Path) -> dict[str, Given]:
    try:
        options = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise SettingsError(f"Cannot read the settings in {path}: {error}") from None
    if not isinstance(options, dict):
        raise SettingsError(f'{path} must hold one JSON object, like {{"prefix": "ripresa"}}.')
    return _filled((name, value, OPTIONS_FILE) for name, value in options.items())
