"""Reads, checks and saves flow files for the panel's editor. The methods block."""

import hashlib
import os
import stat
import tempfile
import threading
from dataclasses import asdict
from pathlib import Path

from ripresa.engine import advice
from ripresa.engine.errors import Refusal
from ripresa.engine.plan import Plan
from ripresa.interfaces.panel.backend import Json
from ripresa.interfaces.panel.inbox import diff
from ripresa.language import loader, names
from ripresa.language.action_folder import ActionFolder
from ripresa.language.errors import FlowError, Problem
from ripresa.language.library import Library
from ripresa.language.yaml_source import MAX_FILE_BYTES, parse_yaml
from ripresa.runtime.intake import refused

NEW_FILE_MODE = 0o644


class Editor:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._folder = library.folder
        self._lock = threading.RLock()

    def _find(self, flow: str) -> Path | None:
        """Only a file that the folder lists as a flow, so no name leads to any other."""
        listed = sorted(os.listdir(self._folder)) if self._folder.is_dir() else []
        files = (self._folder / name for name in listed if names.is_flow_file(name))
        return next((f for f in files if names.flow_name(f) == flow and f.is_file()), None)

    def existing(self, flow: str) -> Path:
        if path := self._find(flow):
            return path
        raise Refusal("unknown_flow", f"The flow '{flow}' has no file.")

    def read(self, flow: str) -> Json | None:
        path = self._find(flow)
        if path is None or not names.is_flow_file(path.resolve().name):
            return None
        try:
            content = _content(path)
            text = content.decode("utf-8-sig").replace("\r\n", "\n")
        except (OSError, ValueError):
            # The flow's own error says why.
            return None
        return {"name": path.name, "text": text, "version": _version(content)}

    def check(self, flow: str, text: str) -> Json:
        library, file = self._library, f"{flow}.yaml"
        if not (names.is_safe_name(flow) and names.is_flow_file(file)):
            message = f"'{flow[:100]}' cannot name a flow. Use letters, digits and '_'."
            return {"errors": [asdict(Problem(file, 1, message))], "warnings": []}
        with self._lock:
            try:
                source = parse_yaml(text, file)
                definition = loader.load(flow, source, self._folder, dict(library.secrets))
            except FlowError as error:
                return {"errors": [asdict(one) for one in error.problems], "warnings": []}
            actions = ActionFolder(self._folder)
            actions.refresh()
            found = source.warnings + [
                Problem(file, loader.line_at(source, loader.split_path(path)), message)
                for path, message in advice.warnings(
                    Plan(definition), {flow, *library.flows}, actions
                )
            ]
        return {"errors": [], "warnings": [asdict(problem) for problem in found]}

    def save(self, flow: str, text: str, base: str | None) -> Json:
        """`base` is the version that the edit began from, or None for a new flow."""
        with self._lock:
            if errors := self.check(flow, text)["errors"]:
                message = self._library.secrets.redact(str(Problem(**errors[0])))
                raise Refusal("invalid_input", message)
            try:
                version = self._write(flow, text, base)
            except (OSError, ValueError) as error:
                reason = error.strerror if isinstance(error, OSError) else error
                raise Refusal("unavailable", f"The flow was not saved: {reason}.") from None
            if version:
                return {"ok": True, "version": version}
            theirs = self.read(flow)
            conflict = Refusal("conflict", "The file has changed since you opened it.")
            return refused(conflict) | {
                "file": theirs,
                "diff": theirs and diff(theirs["text"], text),
            }

    def _write(self, flow: str, text: str, base: str | None) -> str | None:
        """Returns the new version, or None if someone else was first."""
        found = self._find(flow)
        path = found or self._folder / f"{flow}.yaml"
        if path.is_symlink():
            raise ValueError(f"{path.name} is a link. Edit the file that it leads to")
        before = _content(path) if found else b""
        content = (text.replace("\n", "\r\n") if b"\r\n" in before else text).encode()
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES // 1024} KiB")
        path.parent.mkdir(parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".saving")
        try:
            with open(descriptor, "wb") as file:
                _inherit(descriptor, path if found else None)
                file.write(content)
                file.flush()
                os.fsync(descriptor)
            # Compared after the slow part, so that next to no time is left for another writer.
            if (_version(_content(path)) if path.exists() else None) != base:
                return None
            os.replace(draft, path)
        finally:
            Path(draft).unlink(missing_ok=True)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
        return _version(content)


def _inherit(descriptor: int, original: Path | None) -> None:
    """Whoever could edit the file before still can."""
    if original is None:
        os.fchmod(descriptor, NEW_FILE_MODE)
        return
    facts = original.stat()
    os.fchmod(descriptor, stat.S_IMODE(facts.st_mode))
    if os.geteuid() == 0:
        os.fchown(descriptor, facts.st_uid, facts.st_gid)


def _content(path: Path) -> bytes:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"the file is larger than {MAX_FILE_BYTES // 1024} KiB")
    return path.read_bytes()


def _version(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
