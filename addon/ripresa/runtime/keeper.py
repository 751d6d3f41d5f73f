"""Keeps the engine alive: `RIPRESA_DATA=... python -m ripresa.runtime.keeper ripresa serve`.

Supervisor's watchdog is off by default, and Docker restarts nothing that is merely frozen. This
process stays in memory beside the engine, so it imports neither asyncio, logging nor pydantic.

With no command it is the health check, and exits 0 if the lease is held and has not expired.
"""

import os
import signal
import sys
import time

from ripresa.runtime.heartbeat import FreezeWatch, read_heartbeat

# A wrong setting or a damaged journal, which starting again cannot mend.
NEEDS_A_PERSON = 2
FIRST_BACKOFF_S, LONGEST_BACKOFF_S = 0.25, 30.0
# An engine that lived this long was not in a crash loop.
STABLE_AFTER_S = 60.0
# Docker, and Supervisor by default, kill us 10 seconds after asking us to stop.
STOP_TIMEOUT_S = 8.0
START_TIMEOUT_S = 120.0
_LOOK_EVERY_S = 5.0

_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}
_SIGNALS = {*_STOP_SIGNALS, signal.SIGCHLD}


class _Engine:
    def __init__(self, command: list[str]) -> None:
        # In a process group of its own, so that whatever it started can be ended with it.
        self.pid = os.posix_spawnp(command[0], command, os.environ, setpgroup=0, setsigmask=())
        self.started_s = time.monotonic()
        self.exit_code: int | None = None

    def is_alive(self) -> bool:
        # As a container's first process we inherit orphans, and must reap those too.
        while self.exit_code is None and (child := os.waitpid(-1, os.WNOHANG))[0]:
            if child[0] == self.pid:
                self.exit_code = os.waitstatus_to_exitcode(child[1])
                self.kill()
        return self.exit_code is None

    def kill(self) -> None:
        try:  # noqa: SIM105 (contextlib would cost memory)
            os.killpg(self.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass

    def stop(self) -> None:
        os.kill(self.pid, signal.SIGTERM)
        deadline_s = time.monotonic() + STOP_TIMEOUT_S
        while self.is_alive() and (left_s := deadline_s - time.monotonic()) > 0:
            signal.sigtimedwait({signal.SIGCHLD}, left_s)
        if self.is_alive():
            _say("The engine did not stop in time and was killed. Its runs resume at next start.")
            self.kill()


def keep(folder: str, command: list[str]) -> int:
    signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    backoff_s = FIRST_BACKOFF_S
    while True:
        try:
            engine = _Engine(command)
        except (FileNotFoundError, PermissionError) as error:
            _say(f"Cannot run {command[0]}: {error.strerror}.")
            return NEEDS_A_PERSON
        code = _watch(engine, folder)
        if code is None:
            engine.stop()
            return 0
        if code == NEEDS_A_PERSON:
            return code
        if time.monotonic() - engine.started_s > STABLE_AFTER_S:
            backoff_s = FIRST_BACKOFF_S
        cause = f"signal {-code}" if code < 0 else f"exit code {code}"
        _say(f"The engine ended unexpectedly ({cause}). Starting it again in {backoff_s:g} s.")
        if signal.sigtimedwait(_STOP_SIGNALS, backoff_s):
            return 0
        backoff_s = min(backoff_s * 2, LONGEST_BACKOFF_S)


def _watch(engine: _Engine, folder: str) -> int | None:
    """The engine's exit code, or None as soon as we are asked to stop."""
    watch, lease_seen_s = FreezeWatch(folder), engine.started_s
    while engine.is_alive():
        heartbeat = read_heartbeat(folder)
        look_in_s = FreezeWatch.GRACE_S
        if heartbeat:
            # An engine that waits for another owner's lease is not stuck.
            lease_seen_s = time.monotonic()
            look_in_s += min(max(heartbeat[1], 0), _LOOK_EVERY_S)
        if watch.frozen_owner() == engine.pid:
            _say("The engine is frozen and its lease has expired. Killing it.")
            engine.kill()
        elif time.monotonic() - lease_seen_s > START_TIMEOUT_S:
            _say(f"The engine has not taken its lease in {START_TIMEOUT_S:g} s. Killing it.")
            engine.kill()
        received = signal.sigtimedwait(_SIGNALS, look_in_s)
        if received and received.si_signo in _STOP_SIGNALS:
            return None
    return engine.exit_code


def check_health(folder: str) -> int:
    heartbeat = read_heartbeat(folder)
    if heartbeat and heartbeat[1] > 0:
        return 0
    _say("The engine is frozen." if heartbeat else "The engine is not running.")
    return 1


def _say(message: str) -> None:
    print(time.strftime("%Y-%m-%d %H:%M:%S"), "ERROR", message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    data_folder, engine_command = os.environ.get("RIPRESA_DATA"), sys.argv[1:]
    if not data_folder:
        _say("Setting data is missing: the keeper needs RIPRESA_DATA.")
        sys.exit(NEEDS_A_PERSON)
    sys.exit(keep(data_folder, engine_command) if engine_command else check_health(data_folder))
