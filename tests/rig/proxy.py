"""A loopback relay between a client and a broker, for choosing the moment of a fault."""

import contextlib
import socket
import threading

from rig.ports import free_port
from rig.waiting import TIMEOUT_S


class Trap:
    """Stops all traffic of a connection at the first packet that contains every fragment."""

    def __init__(self, fragments, outbound, let_through):
        self.fragments = fragments
        self.outbound = outbound
        self.let_through = let_through
        self.sprung = threading.Event()

    def wait(self):
        assert self.sprung.wait(TIMEOUT_S), f"No packet with {self.fragments} came by"


def _packets(source):
    stream = source.makefile("rb")
    while header := stream.read(1):
        size_bytes = shift = 0
        while digit := stream.read(1):
            header += digit
            size_bytes |= (digit[0] & 0x7F) << shift
            shift += 7
            if digit[0] < 0x80:
                break
        yield header + stream.read(size_bytes)


class Proxy:
    def __init__(self, broker):
        # Every packet that clients have sent, whether it was passed on or not.
        self.sent = []
        self._target = (broker.host, broker.port)
        self._listener = socket.create_server(("127.0.0.1", free_port()))
        self._sockets = []
        self._trap = None
        self.url = f"mqtt://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def stall_at(self, *fragments, outbound=True, let_through=False):
        """`outbound` is from the client. `let_through` passes that one packet on first."""
        self._trap = Trap(fragments, outbound, let_through)
        return self._trap

    def cut(self):
        """Drop every connection. New ones are still accepted."""
        sockets, self._sockets = self._sockets, []
        _hang_up(*sockets)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    broker = socket.create_connection(self._target)
                except OSError:
                    client.close()
                    continue
                self._sockets += [client, broker]
                stalled = threading.Event()
                for route in [(client, broker, True), (broker, client, False)]:
                    route[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(
                        target=self._relay, args=(*route, stalled), daemon=True
                    ).start()

    def _relay(self, source, sink, outbound, stalled):
        with contextlib.suppress(OSError):
            for packet in _packets(source):
                if outbound:
                    self.sent.append(packet)
                if stalled.is_set():
                    continue
                trap = self._trap
                if trap and trap.outbound == outbound and all(f in packet for f in trap.fragments):
                    self._trap = None
                    stalled.set()
                    if trap.let_through:
                        sink.sendall(packet)
                    trap.sprung.set()
                else:
                    sink.sendall(packet)
        _hang_up(source, sink)

    def close(self):
        _hang_up(self._listener)
        self.cut()


def _hang_up(*sockets):
    for sock in sockets:
        with contextlib.suppress(OSError):
            sock.shutdown(socket.SHUT_RDWR)
        sock.close()
