"""The child that copies a file or a folder. Running it again after a crash finishes the job.

    stage    write under a temporary name beside the destination, from the last synced offset
    verify   read it back, and look at the source once more
    publish  rename
    move     have the journal record all that, and only then remove the source

Whatever is at the destination already with the right content is left as it is. That is also how a
copy that was published but never recorded is recognised.
"""

import contextlib
import hashlib
import os
import shutil
import stat
import unicodedata
from pathlib import Path, PurePath
from typing import Any

from ripresa.connections.files.child import Stop, hear, say, serve
from ripresa.connections.files.roots import Roots, below, closing, is_share, sync_folder
from ripresa.connections.files.source import Entry, Source
from ripresa.connections.files.transfer import Transfer, sha256_of


class Copy:
    def __init__(self, job: dict[str, Any]) -> None:
        self.job = job
        self.roots = Roots(job["roots"])
        source_roots = Roots([os.path.dirname(job["from"])]) if job["sha256"] else self.roots
        self.source = Source(source_roots, job["from"])
        self.part = _part_name(job)
        self.target = self._find_target()

    def _find_target(self) -> Path:
        if published := self.job["note"].get("published"):
            return self.roots.resolve(published["path"])
        target = self.roots.resolve(self.job["to"])
        is_folder = bool(self.source.entries) and self.source.entries[0].is_folder
        if self.job["to"].endswith("/") or (target.is_dir() and not is_folder):
            target = self.roots.resolve(target / (self.job["name"] or self.source.path.name))
        if target.is_relative_to(self.source.path) or self.source.path.is_relative_to(target):
            raise Stop("not_allowed", f"{self.source.path} and {target} overlap.")
        return target

    def run(self) -> dict[str, Any]:
        result = self.job["note"].get("published")
        if not result:
            self.source.require_complete(self.job)
        # The temporary name stands beside the target, unless that is a folder to be added to,
        # which may well be the top of the share.
        home = self.target if self.target.is_dir() else self.target.parent
        existing = next(folder for folder in (home, *home.parents) if folder.exists())
        if not existing.is_relative_to(self.roots.root_of(self.target)):
            raise Stop("not_mounted", f"{self.roots.root_of(self.target)} does not exist.")
        with self.roots.folder(existing) as top:
            self._require_mount(os.fstat(top).st_dev, home)
            with below(top, home.relative_to(existing), 0o777) as self.home:
                self.place = self.target.relative_to(home)
                if result:
                    self._finish_interrupted_move()
                    return dict(result)
                result = self._copy()
        if self.job["move"]:
            say(note={"published": result}, must_be_stored=True)
            hear()
            self._remove_source()
        return result

    def _require_mount(self, device: int, folder: Path) -> None:
        required = self.job["require_mount"]
        if isinstance(required, str):
            if not os.path.ismount(os.path.realpath(required)):
                raise Stop("not_mounted", f"{required} is not mounted.")
        elif required:
            local = {os.stat(path).st_dev for path in self.job["local"]}
            local.update(entry.identity[0] for entry in self.source.entries[:1])
            if device in local and not is_share(device):
                raise Stop(
                    "not_mounted",
                    f"{folder} is on the local disk, so its share is not mounted. If a local copy "
                    "is what you want, set 'require_mount: false'.",
                )

    def _copy(self) -> dict[str, Any]:
        source, note = self.source, self.job["note"]
        hashes = {entry.name: same for entry in source.entries if (same := self._compare(entry))}
        to_publish = [entry for entry in source.entries if entry.name not in hashes]
        if not note.get("synced_bytes"):
            _discard(self.home, self.part)
        self._require_space(to_publish)
        self._require_distinct_names()

        def tell(synced_bytes: int) -> None:
            progress = {"synced_bytes": synced_bytes, "size_bytes": source.size_bytes}
            say(note={"source": source.fingerprint} | progress)

        tell(note.get("synced_bytes", 0))
        transfer = Transfer(note.get("synced_bytes", 0), tell)
        for entry in source.entries:
            if entry.name in hashes:
                transfer.skip(entry.size_bytes)
            elif entry.is_folder:
                with below(self.home, PurePath(self.part, entry.name), entry.mode | stat.S_IRWXU):
                    pass
            else:
                hashes[entry.name] = self._stage(entry, transfer)
        intact = transfer.finish()
        source.require_unchanged()
        if not intact:
            _discard(self.home, self.part)
            raise Stop("corrupt", f"The copy at {self.target} did not read back as it was written.")
        sha256 = hashes.get("") or _sha256_of_listing(source, hashes)
        if self.job["sha256"] not in (None, sha256):
            raise Stop("file_changed", f"Artifact {self.job['sha256'][:12]} has changed.")
        self._publish(to_publish)
        return {
            "path": str(self.target),
            "sha256": sha256,
            "size_bytes": source.size_bytes,
            "files": len(source.files),
            "written_bytes": transfer.written_bytes,
        }

    def _compare(self, entry: Entry) -> str | None:
        """The hash of a file that is in place already. Raises if something else is in its way."""
        place = self.place / entry.name
        try:
            with below(self.home, place.parent) as folder:
                status = os.stat(place.name or ".", dir_fd=folder, follow_symlinks=False)
                if (status.st_dev, status.st_ino) == entry.identity:
                    raise Stop("not_allowed", f"{self.target / entry.name} is its own source.")
                if stat.S_IFMT(status.st_mode) != stat.S_IFMT(entry.mode):
                    raise Stop("exists", f"{self.target / entry.name} is in the way.")
                if entry.is_folder:
                    return None
                if status.st_size == entry.size_bytes:
                    there = os.open(place.name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder)
                    with closing(there), closing(self.source.open(entry)) as here:
                        if (sha256 := sha256_of(here)) == sha256_of(there):
                            os.fsync(there)
                            return sha256
        except FileNotFoundError:
            return None
        if not self.job["overwrite"]:
            raise self._exists(entry)
        return None

    def _exists(self, entry: Entry) -> Stop:
        path = self.target / entry.name
        return Stop("exists", f"{path} has other content. To replace it, set 'overwrite: true'.")

    def _require_space(self, entries: list[Entry]) -> None:
        needed = sum(entry.size_bytes for entry in entries if not entry.is_folder)
        disk = os.fstatvfs(self.home)
        free = disk.f_bavail * disk.f_frsize
        # Some shares report no size at all. What a resumed copy still needs is not known here.
        if disk.f_blocks and needed > free and not self.job["note"].get("synced_bytes"):
            raise Stop("no_space", f"{self.target} needs {needed:,} bytes, and {free:,} are free.")

    def _require_distinct_names(self) -> None:
        """On SMB and FAT, a.jpg and A.JPG are one file, and the second would replace the first."""
        seen: dict[str, str] = {}
        for entry in self.source.entries:
            twin = seen.setdefault(unicodedata.normalize("NFC", entry.name).casefold(), entry.name)
            if twin != entry.name and self._ignores_case():
                raise Stop("exists", f"{self.target} cannot tell {twin} from {entry.name}.")

    def _ignores_case(self) -> bool:
        with below(self.home, PurePath(self.part), self.source.entries[0].mode | stat.S_IRWXU):
            return os.access(self.part.upper(), os.F_OK, dir_fd=self.home)

    def _stage(self, entry: Entry, transfer: Transfer) -> str:
        staged = PurePath(self.part, entry.name)
        flags = os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW
        # A private file stays private. An artifact's own mode says nothing about its copy.
        mode = 0o666 if self.job["sha256"] else entry.mode & 0o777 | 0o600
        with below(self.home, staged.parent) as folder, closing(self.source.open(entry)) as file:
            target = os.open(staged.name, flags, mode, dir_fd=folder)
            return transfer.copy(file, target, entry.size_bytes, entry.modified_ns)

    def _publish(self, entries: list[Entry]) -> None:
        if self.source.entries[0].is_folder and self.place.name:
            # A new folder appears whole.
            self._sync_folders(PurePath(self.part))
            os.rename(self.part, self.place, src_dir_fd=self.home, dst_dir_fd=self.home)
        else:
            for entry in entries:
                self._publish_one(entry)
            self._sync_folders(self.place)
            _discard(self.home, self.part)
        sync_folder(self.home)

    def _publish_one(self, entry: Entry) -> None:
        staged, place = PurePath(self.part, entry.name), self.place / entry.name
        if entry.is_folder:
            with below(self.home, place, entry.mode | stat.S_IRWXU):
                return
        with below(self.home, place.parent) as folder:
            if not self.job["overwrite"]:
                # Unlike a rename, a link never replaces a file that appeared a moment ago.
                try:
                    return os.link(staged, place.name, src_dir_fd=self.home, dst_dir_fd=folder)
                except OSError:
                    # Either one did, or this filesystem has no hard links.
                    if self._compare(entry):
                        return
            os.rename(staged, place.name, src_dir_fd=self.home, dst_dir_fd=folder)

    def _sync_folders(self, top: PurePath) -> None:
        for entry in self.source.entries:
            if entry.is_folder:
                with below(self.home, top / entry.name) as folder:
                    sync_folder(folder)

    def _finish_interrupted_move(self) -> None:
        """Time has passed, so each file that is left is compared again before it goes."""
        self.job["overwrite"] = True
        if not self.target.exists() or not all(map(self._compare, self.source.files)):
            message = f"{self.target} no longer matches {self.source.path}, which was kept."
            raise Stop("file_changed", message)
        self._remove_source()

    def _remove_source(self) -> None:
        source = self.source
        for entry in reversed(source.entries):
            path = source.path / entry.name
            if entry.is_folder:
                if os.listdir(path):
                    raise source.changed()
                if path == source.roots.root_of(path) or os.path.ismount(path):
                    continue
            elif not entry.link_target:
                now = source.look_at(entry.name)
                if (now.size_bytes, now.modified_ns) != (entry.size_bytes, entry.modified_ns):
                    raise source.changed()
            with source.roots.folder(path.parent) as folder:
                (os.rmdir if entry.is_folder else os.unlink)(path.name, dir_fd=folder)
                if not entry.name:
                    sync_folder(folder)


def _sha256_of_listing(source: Source, hashes: dict[str, str]) -> str:
    """A folder's hash is that of what `sha256sum` prints for its files, sorted by name."""
    digest = hashlib.sha256()
    for name in sorted(os.fsencode(entry.name) for entry in source.files):
        digest.update(b"%s  %s\n" % (hashes[os.fsdecode(name)].encode(), name))
    return digest.hexdigest()


def _part_name(job: dict[str, Any]) -> str:
    return f".ripresa-{job['correlation_id']}.part"


def _discard(folder: int, name: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode):
            shutil.rmtree(name, dir_fd=folder)
        else:
            os.unlink(name, dir_fd=folder)


def _abandon(job: dict[str, Any]) -> None:
    """Remove the temporary name, wherever the job could have put it."""
    roots = Roots(job["roots"])
    to = roots.resolve(job["to"])
    for home in (to / os.path.basename(job["from"].rstrip("/")), to, to.parent):
        absent = contextlib.suppress(Stop, FileNotFoundError, NotADirectoryError)
        with absent, roots.folder(roots.resolve(home)) as folder:
            _discard(folder, _part_name(job))


if __name__ == "__main__":
    serve(lambda job: _abandon(job) if job.get("abandon") else Copy(job).run())
