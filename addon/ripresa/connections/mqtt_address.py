"""Where a broker is, read from `mqtt[s]://user:password@host:port`."""

from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

_DEFAULT_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True, slots=True)
class Address:
    host: str
    port: int
    tls: bool
    user: str | None
    password: str | None = field(repr=False)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


def parse_address(url: str) -> Address:
    """Raises ValueError with a message that leaves out the URL, as it may hold a password."""
    expected = "Write the broker as mqtt://user:password@host:port, or mqtts:// for TLS."
    scheme, _, rest = url.strip().partition("://")
    scheme = scheme.lower()
    if scheme not in _DEFAULT_PORTS:
        raise ValueError(expected)
    # Split here, not in urlsplit: people type passwords with a bare '/', '#' or '?' in them.
    login, _, place = rest.rpartition("@")
    user, has_password, password = login.partition(":")
    try:
        parts = urlsplit(f"//{place}")
        host, port = parts.hostname, parts.port
    except ValueError:
        raise ValueError(expected) from None
    if not host:
        raise ValueError(expected)
    return Address(
        host=host,
        port=port or _DEFAULT_PORTS[scheme],
        tls=scheme == "mqtts",
        user=unquote(user) or None,
        password=unquote(password) if has_password else None,
    )
