"""The flows folder, kept loaded while people edit it."""

import logging
import os
import time
from collections.abc import Callable
from pathlib import Path

from ripresa.language.definition import Definition, load_file
from ripresa.language.errors import FlowError
from ripresa.language.library_cache import LibraryCache
from ripresa.language.names import SECRETS_FILE, flow_name, is_flow_file, safe_name, same_name
from ripresa.language.secrets import Secrets

_LOGGER = logging.getLogger(__name__)

# A file written more recently than this may be half saved, and half a flow can be a valid one.
SETTLE_S = 0.3
# Editors and file shares save by deleting and then renaming.
GONE_AFTER_S = 3.0
# Once started, no refresh loads more, since the engine does nothing else meanwhile.
FILES_PER_REFRESH = 5
# No flow has a slash in its name.
_SECRETS_KEY = "/secrets"
_PROFILES_KEY = "/profiles"

# For each file: its name, inode and size, and when its content and its metadata changed, in ns.
Stamp = tuple[tuple[str, int, int, int, int], ...]


class Library:
    """Nothing is read before the first `refresh`."""

    def __init__(
        self,
        folder: Path,
        clock: Callable[[], float] = time.monotonic,
        *,
        cache: Path | None = None,
    ) -> None:
        self.folder = Path(folder)
        # The last good version of each flow.
        self.flows: dict[str, Definition] = {}
        # Why a flow's file, as it is now, does not load.
        self.errors: dict[str, str] = {}
        # Always this same object. Its values follow the file.
        self.secrets = Secrets()
        self._clock = clock
        self._cache = LibraryCache(cache) if cache else None
        self._started = False
        self._reachable = True
        self._secrets_error: str | None = None
        self._last_scan: tuple[Stamp, Stamp] | None = None
        self._loaded: dict[str, Stamp] = {}
        # Changes that were seen and not yet taken, and since when they have stood still.
        self._pending: dict[str, tuple[Stamp, float]] = {}
        # Flows that the next refreshes are to load, in this order.
        self._backlog: list[str] = []

    @property
    def unsettled(self) -> bool:
        """A change is waiting to be taken, so refresh again soon."""
        return bool(self._pending)

    @property
    def is_behind(self) -> bool:
        """More files changed than one refresh loads, so refresh again at once."""
        return self._reachable and bool(self._backlog)

    def remember(self, definition: Definition) -> None:
        """Offer the journal's version of a flow, which stands in while its file does not load."""
        if not self._started or definition.name in self.errors:
            self.flows.setdefault(definition.name, definition)

    def refresh(self) -> set[str]:
        """Take what has changed. Returns the flows whose definition, error or secrets did."""
        profiles = self.folder / "profiles"
        try:
            scan = (stamp_of(self.folder), stamp_of(profiles) if profiles.is_dir() else ())
        except OSError as error:
            # A folder that is not mounted is not a folder whose flows were deleted.
            if self._reachable:
                _LOGGER.warning("Cannot read the flows folder: %s", error)
            self._reachable = False
            return set()
        self._reachable = True
        if scan == self._last_scan and not self._pending and not self._backlog:
            return set()
        self._last_scan = scan
        found, shared = _sort_out(*scan)
        stamps = found | shared
        due = {key for key in {*stamps, *self._loaded} if self._is_due(key, stamps.get(key, ()))}
        self._pending = {k: v for k, v in self._pending.items() if k in stamps or k in self._loaded}
        changed = self._reload_secrets() if _SECRETS_KEY in due else set()
        names = due - shared.keys()
        if not self._started:
            names |= self.flows.keys()
        if _PROFILES_KEY in due:
            names |= found.keys() - self._pending.keys()
        elif _SECRETS_KEY in due:
            affected = {name for name, each in self.flows.items() if each.secret_names}
            names |= (affected | self.errors.keys()) - self._pending.keys()
        # What was saved just now goes first. A file that is changing again waits.
        line = dict.fromkeys([*sorted(names), *self._backlog])
        ready = [name for name in line if name not in self._pending]
        for name in ready[: FILES_PER_REFRESH if self._started else None]:
            del line[name]
            if self._reload(name, found.get(name, ())):
                changed.add(name)
        self._started, self._backlog = True, list(line)
        if self._cache and not self._backlog:
            self._cache.save(self.flows)
        return changed

    def _is_due(self, key: str, stamp: Stamp) -> bool:
        if stamp == self._loaded.get(key, ()):
            self._pending.pop(key, None)
            return False
        if key not in self._pending or self._pending[key][0] != stamp:
            self._pending[key] = (stamp, self._clock())
        still_s = self._clock() - self._pending[key][1]
        if len(stamp) < len(self._loaded.get(key, ())):
            settled = still_s >= GONE_AFTER_S
        else:
            age_s = time.time() - max(file[4] for file in stamp) / 1e9
            settled = not self._started or max(still_s, age_s) >= SETTLE_S
        if settled:
            del self._pending[key]
            self._loaded[key] = stamp
            if not stamp:
                del self._loaded[key]
        return settled

    def _reload_secrets(self) -> set[str]:
        from ripresa.language.loader import read_secrets

        before = dict(self.secrets)
        try:
            self.secrets.replace(read_secrets(self.folder))
            self._secrets_error = None
        except FlowError as error:
            self._secrets_error = str(error)
            _LOGGER.error("%s The last good secrets stay in use.", error)
        differing = {name for name in before if before[name] != self.secrets.get(name)}
        return {name for name, each in self.flows.items() if each.secret_names & differing}

    def _reload(self, name: str, files: Stamp) -> bool:
        before = (self.flows.get(name), self.errors.pop(name, None))
        paths = [self.folder / file[0] for file in files]
        if not paths:
            self.flows.pop(name, None)
        elif len(paths) > 1:
            self.errors[name] = str(same_name(paths))
        else:
            try:
                self.flows[name] = self._load(name, paths[0], files)
            except FlowError as error:
                blames_secrets = self._secrets_error and SECRETS_FILE in str(error)
                self.errors[name] = f"{self._secrets_error if blames_secrets else error}"
            except Exception as error:
                _LOGGER.exception("Loading %s failed", paths[0])
                self.errors[name] = f"{paths[0]}:1: cannot be loaded: {error!r}"
        return before != (self.flows.get(name), self.errors.get(name))

    def _load(self, name: str, path: Path, files: Stamp) -> Definition:
        key = (files, self._loaded.get(_PROFILES_KEY), sorted(self.secrets))
        if self._cache and (definition := self._cache.get(name, key)):
            return definition
        definition = load_file(path, secrets=self.secrets)
        if self._cache:
            self._cache.put(definition, key)
        return definition


def _sort_out(files: Stamp, profiles: Stamp) -> tuple[dict[str, Stamp], dict[str, Stamp]]:
    """The flows' files by flow, and the files that they share."""
    found: dict[str, Stamp] = {}
    for file in files:
        if is_flow_file(file[0]):
            name = safe_name(flow_name(Path(file[0])))
            found[name] = (*found.get(name, ()), file)
    secrets = tuple(file for file in files if file[0] == SECRETS_FILE)
    return found, {_SECRETS_KEY: secrets, _PROFILES_KEY: profiles}


def stamp_of(folder: Path) -> Stamp:
    files = []
    with os.scandir(folder) as entries:
        for entry in entries:
            try:
                if entry.is_file():
                    stat = entry.stat()
                    files.append(
                        (entry.name, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
                    )
            except OSError:
                continue  # It went away just now, and the next scan will tell.
    return tuple(sorted(files))
