"""The child's end: one job comes in on stdin, and lines of JSON go out on stdout."""

import errno
import json
import os
import queue
import sys
import threading
from collections.abc import Callable
from typing import Any, NoReturn

# What a share that has gone away answers. These pass, so they are waited out.
_UNREACHABLE = {
    errno.EAGAIN,
    errno.ECONNABORTED,
    errno.ECONNREFUSED,
    errno.ECONNRESET,
    errno.EHOSTDOWN,
    errno.EHOSTUNREACH,
    errno.EIO,
    errno.ENETDOWN,
    errno.ENETUNREACH,
    errno.ENODEV,
    errno.ENOTCONN,
    errno.ESTALE,
    errno.ETIMEDOUT,
}
_CODES = {errno.ENOSPC: "no_space", errno.EDQUOT: "no_space"}

_inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
_speaking = threading.Lock()


class Stop(Exception):
    """Why a job ended early. `seen` is the fingerprint of a source that may still be growing."""

    def __init__(self, code: str, message: str, seen: str | None = None) -> None:
        # A file name need not be valid text, but a message must be.
        self.message = message.encode(errors="replace").decode()
        self.code, self.seen = code, seen
        super().__init__(self.message)


def say(payload: bytes = b"", **message: Any) -> None:
    line = json.dumps(message | {"payload_bytes": len(payload)}).encode()
    with _speaking:
        sys.stdout.buffer.writelines((line, b"\n", payload))
        sys.stdout.buffer.flush()


def hear() -> Any:
    return _inbox.get()


def _listen() -> NoReturn:
    for line in sys.stdin.buffer:
        _inbox.put(json.loads(line))
    # The engine is gone, perhaps killed. Its successor must find nobody at work.
    os._exit(1)


def serve(work: Callable[[dict[str, Any]], Any]) -> NoReturn:
    threading.Thread(target=_listen, daemon=True).start()
    job = hear()
    try:
        say(done=work(job))
    except Stop as stop:
        say(stop=[stop.code, stop.message, stop.seen])
    except OSError as error:
        code = "unreachable" if error.errno in _UNREACHABLE else "file_error"
        name = f" ({error.filename})" if isinstance(error.filename, str) else ""
        say(stop=[_CODES.get(error.errno or 0, code), f"{job['label']}: {error.strerror}{name}."])
    # Stay until dismissed, so that the engine never signals a process ID that has been reused.
    while True:
        hear()
