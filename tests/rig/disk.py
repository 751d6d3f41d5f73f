"""A simulated disk under a real process: counts syncs, slows them, and can lose power.

A killed process leaves its unsynced writes in the kernel's cache, so SIGKILL cannot reveal a
missing sync. `lose_power` leaves the journal exactly as it was at its last sync. Linux only.
"""

import shutil
from pathlib import Path

from rig.built import preloadable


class Disk:
    def __init__(self, folder, *, watched=None, sync_delay_s=0):
        """Run a process with `environment` to put it on this disk."""
        self._folder = Path(folder)
        self._watched = watched
        (self._folder / "synced").mkdir(parents=True)
        (self._folder / "syncs").touch()
        library = preloadable("disk", self._folder)
        self.environment = {"LD_PRELOAD": str(library), "DISK_FOLDER": str(self._folder)}
        if watched:
            self.environment["DISK_WATCHED"] = str(watched.resolve())
        if sync_delay_s:
            self.environment["DISK_DELAY_US"] = str(round(sync_delay_s * 1e6))

    @property
    def syncs(self):
        return (self._folder / "syncs").stat().st_size

    def kill_before_next_sync(self):
        (self._folder / "die-before-sync").touch()

    def kill_after_next_sync(self):
        (self._folder / "die-after-sync").touch()

    def lose_power(self):
        """Call it once the process is dead."""
        for cached in self._watched.glob("journal.db*"):
            cached.unlink()
        # The rollback journal only exists while a new database turns WAL on.
        for name in ["journal.db", "journal.db-wal"]:
            if (synced := self._folder / "synced" / name).exists():
                shutil.copy(synced, self._watched)
