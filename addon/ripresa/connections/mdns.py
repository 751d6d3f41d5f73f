"""Finding services on the home network, and announcing ourselves. Importing this loads zeroconf."""

import asyncio
import ipaddress
import logging
import socket
from dataclasses import dataclass

import ifaddr
from zeroconf import Error, IPVersion, ServiceStateChange
from zeroconf.asyncio import AsyncServiceBrowser, AsyncServiceInfo, AsyncZeroconf

from ripresa import __version__
from ripresa.connections.mqtt_address import Address

log = logging.getLogger(__name__)

BROKER = "_mqtt._tcp.local."
HOME_ASSISTANT = "_home-assistant._tcp.local."
WYOMING = "_wyoming._tcp.local."
RIPRESA = "_ripresa._tcp.local."

# Long enough for a second query, since a responder answers at most once a second.
_BROWSE_S = 2.5
_RESOLVE_TIMEOUT_MS = 3000
_MAX_SERVICES = 32


@dataclass(frozen=True, order=True, slots=True)
class Service:
    """An address and nothing more: any device can announce any name or text."""

    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


async def browse(kind: str) -> list[Service]:
    names: set[str] = set()

    def on_change(name: str, state_change: ServiceStateChange, **_: object) -> None:
        if state_change is ServiceStateChange.Removed:
            names.discard(name)
        elif len(names) < _MAX_SERVICES:
            names.add(name)

    async with AsyncZeroconf(ip_version=IPVersion.V4Only) as network:
        async with AsyncServiceBrowser(network.zeroconf, kind, handlers=[on_change]):
            await asyncio.sleep(_BROWSE_S)
        found = await asyncio.gather(*(_resolve(network, kind, name) for name in names))
    return sorted({service for service in found if service})


async def _resolve(network: AsyncZeroconf, kind: str, name: str) -> Service | None:
    try:
        info = await network.async_get_service_info(kind, name, _RESOLVE_TIMEOUT_MS)
    except Error:
        return None
    if info and info.port and (addresses := info.parsed_addresses(IPVersion.V4Only)):
        return Service(addresses[0], info.port)
    return None


async def announce(prefix: str, broker: Address) -> None:
    """Tell devices where to send commands, until cancelled. The broker's login is left out."""
    own = _own_addresses()
    # "localhost" would send a device to itself.
    host = own[0] if _is_loopback(broker.host) else broker.host
    machine = socket.gethostname().partition(".")[0][:40]
    info = AsyncServiceInfo(
        RIPRESA,
        f"Ripresa on {machine}.{RIPRESA}",
        port=broker.port,
        parsed_addresses=own,
        server=f"ripresa-{machine}.local.",
        properties={
            "prefix": prefix,
            "broker": f"{'mqtts' if broker.tls else 'mqtt'}://{host}:{broker.port}",
            "version": __version__,
        },
    )
    async with AsyncZeroconf(ip_version=IPVersion.V4Only) as network:
        await (await network.async_register_service(info, allow_name_change=True))
        log.info("Announced by mDNS as %s", info.name)
        await asyncio.Future()


def _own_addresses() -> list[str]:
    """IPv4 addresses that others can reach, or loopback on a machine that has none."""
    addresses = [
        address.ip
        for adapter in ifaddr.get_adapters()
        if not adapter.name.startswith(("docker", "br-", "veth"))
        for address in adapter.ips
        if isinstance(address.ip, str) and not _is_loopback(address.ip)
    ]
    return addresses or ["127.0.0.1"]


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
