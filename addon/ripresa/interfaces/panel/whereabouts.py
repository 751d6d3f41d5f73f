"""The two files in the data folder by which the command line finds the engine and is let in."""

import hmac
import os
from pathlib import Path

TOKEN_FILE = "token"
ADDRESS_FILE = "address"
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def reachable(host: str, port: int) -> str:
    """`host:port` as a client on this machine must say it."""
    host = _LOOPBACK_FOR.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def read(data: Path, name: str) -> str:
    """Empty if the file is not there."""
    try:
        return (data / name).read_text(encoding="utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        return ""


def write(data: Path, name: str, text: str) -> None:
    """Whole, and for this user's eyes only. Not synced: the next start makes a lost one again."""
    # Here, so that the command line does not wait for it.
    import tempfile

    if read(data, name) != text:
        with tempfile.NamedTemporaryFile("w", dir=data, prefix=name, delete=False) as file:
            file.write(f"{text}\n")
        os.replace(file.name, data / name)


def ensure_token(data: Path) -> str:
    # A power cut may leave a new file full of zeros, which anyone could guess.
    token = read(data, TOKEN_FILE)
    if not token or not token.isprintable():
        write(data, TOKEN_FILE, token := os.urandom(32).hex())
    return token


def proof(token: str, challenge: str) -> str:
    """Shows that one knows the token, and does not give it away."""
    return hmac.digest(token.encode(), challenge.encode(), "sha256").hex()


def panel_link(address: str, token: str) -> str:
    """The token is in the fragment, which a browser sends to no server."""
    from urllib.parse import quote

    return f"http://{address}/#token={quote(token, safe='')}"
