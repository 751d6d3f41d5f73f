"""A network namespace with nothing but loopback, so that Home Assistant reaches no one."""

import ctypes
import os
import subprocess
from contextlib import contextmanager

CLONE_NEWNET = 0x40000000
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result):
    if result != 0:
        error = ctypes.get_errno()
        raise OSError(error, f"{os.strerror(error)}: network namespaces need root")


def _present_namespace():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


@contextmanager
def _coming_back():
    before = _present_namespace()
    try:
        yield
    finally:
        _check(_libc.setns(before, CLONE_NEWNET))
        os.close(before)


class Network:
    """It has no name, so any number can exist, and it goes when its last process does."""

    def __init__(self):
        with _coming_back():
            _check(_libc.unshare(CLONE_NEWNET))
            self._namespace = _present_namespace()
            # Home Assistant's HTTP client joins an mDNS group, and fails without a route for it.
            subprocess.run(["ip", "link", "set", "lo", "up", "multicast", "on"], check=True)
            subprocess.run(["ip", "route", "add", "224.0.0.0/4", "dev", "lo"], check=True)

    @contextmanager
    def inside(self):
        """Sockets, threads and processes that this thread makes meanwhile belong to it."""
        with _coming_back():
            _check(_libc.setns(self._namespace, CLONE_NEWNET))
            yield

    def close(self):
        os.close(self._namespace)
