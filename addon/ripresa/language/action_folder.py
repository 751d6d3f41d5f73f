"""The Python actions in `actions/` of the flows folder, kept listed while people edit them."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from importlib.util import decode_source
from pathlib import Path
from typing import TYPE_CHECKING

from ripresa.language.errors import suggestion
from ripresa.language.library import GONE_AFTER_S, SETTLE_S, Stamp, stamp_of

if TYPE_CHECKING:
    from ripresa.language.action_source import Code, Options, Source

FOLDER = "actions"
MAX_FILE_BYTES = 256 * 1024


@dataclass(frozen=True, slots=True)
class Declared:
    name: str
    options: "Options"
    # Of all the code in the folder that the action depends on, its models included.
    digest: str
    # Its file's stem.
    module: str
    # The text of its file and of the neighbours that it imports. This is what runs.
    texts: dict[str, str]


class ActionFolder:
    """Nothing is read before the first `refresh`."""

    def __init__(self, flows: Path, clock: Callable[[], float] = time.monotonic) -> None:
        self.folder = flows / FOLDER
        self.actions: dict[str, Declared] = {}
        # By file or by action: what is wrong with it.
        self.errors: dict[str, str] = {}
        self._clock = clock
        # The last good version of each file.
        self._sources: dict[str, Source] = {}
        self._broken: dict[str, str] = {}
        self._loaded: Stamp | None = None
        self._pending: tuple[Stamp, float] | None = None

    @property
    def unsettled(self) -> bool:
        return self._pending is not None

    def why_missing(self, name: str) -> str:
        if name in self.errors:
            return self.errors[name]
        hint = suggestion(name, self.actions) + "".join(f" {e}" for e in self._broken.values())
        return f"There is no Python action '{name}' in {FOLDER}/.{hint}"

    def refresh(self) -> bool:
        """Whether it took a change. As with flows, a change must first stand still."""
        try:
            found = stamp_of(self.folder) if self.folder.is_dir() else ()
        except OSError:
            return False
        stamp = tuple(file for file in found if file[0].endswith(".py") and file[0][0] != ".")
        # A flows folder that is not mounted is not one whose actions were deleted.
        if stamp == self._loaded or not (stamp or self.folder.parent.is_dir()):
            self._pending = None
            return False
        if self._loaded is not None:
            if self._pending is None or self._pending[0] != stamp:
                self._pending = (stamp, self._clock())
            patience_s = GONE_AFTER_S if len(stamp) < len(self._loaded) else SETTLE_S
            if self._clock() - self._pending[1] < patience_s:
                return False
        present = {file[0].removesuffix(".py") for file in stamp}
        self._sources = {name: kept for name, kept in self._sources.items() if name in present}
        self._broken = {name: kept for name, kept in self._broken.items() if name in present}
        for file in sorted(set(stamp) - set(self._loaded or ())):
            self._read(self.folder / file[0])
        self._loaded, self._pending = stamp, None
        self._list()
        return True

    def _read(self, path: Path) -> None:
        from ripresa.language.action_source import read_source

        self._broken.pop(path.stem, None)
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise ValueError(f"the file is over {MAX_FILE_BYTES // 1024} KiB.")
            self._sources[path.stem] = read_source(decode_source(path.read_bytes()))
        except SyntaxError as error:
            self._broken[path.stem] = f"{path}:{error.lineno or 1}: {error.msg}"
        except (OSError, ValueError, LookupError, RecursionError, MemoryError) as error:
            self._broken[path.stem] = f"{path}:1: {error or 'it is nested too deeply.'}"

    def _list(self) -> None:
        self.actions = {}
        self.errors = {f"{module}.py": error for module, error in self._broken.items()}
        owners: dict[str, str] = {}
        for module, source in sorted(self._sources.items()):
            texts = {name: each.text for name, each in self._imported(source.code).items()}
            texts[module] = source.text
            for name, (options, code) in source.actions.items():
                if owners.setdefault(name, module) != module:
                    self.actions.pop(name, None)
                    both = f"{self.folder / module}.py:1: {owners[name]}.py also has"
                    self.errors[name] = f"{both} an action '{name}'. Rename one."
                    continue
                parts = [code.digest, *(each.code.digest for each in self._imported(code).values())]
                digest = sha256("".join(parts).encode()).hexdigest()[:16]
                self.actions[name] = Declared(name, options, digest, module, texts)

    def _imported(self, code: "Code") -> dict[str, "Source"]:
        found, wanted = {}, set(code.imports)
        while wanted:
            if (name := wanted.pop()) in self._sources and name not in found:
                found[name] = self._sources[name]
                wanted |= found[name].code.imports
        return dict(sorted(found.items()))
