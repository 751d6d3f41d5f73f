"""Loopback ports for servers that a test starts."""

import contextlib
import random
import socket

# Below the range of outgoing connections, so that none takes the port of a server that is down.
_PORTS = range(12_000, 32_000)


def free_port():
    while True:
        port = random.SystemRandom().choice(_PORTS)
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
