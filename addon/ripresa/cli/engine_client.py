"""The command line's way to the running engine."""

import json
import os
from hmac import compare_digest
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

import click

from ripresa.interfaces.panel import whereabouts
from ripresa.setting_sources import SettingsError, as_address, as_folder, given_settings

# Longer than the engine holds back an answer about changes.
TIMEOUT_S = 60


class Unreachable(click.ClickException):
    exit_code = 3


class Refused(click.ClickException):
    """The engine said no. With --json, its reply is the output."""

    def __init__(self, reply: dict[str, Any]) -> None:
        super().__init__(reply["error"]["message"])
        self.reply = reply


class _WrongSetting(click.ClickException):
    exit_code = 2


def _locate(flags: dict[str, str | None]) -> tuple[Path, str | None]:
    """The data folder, and the address if one is given."""
    try:
        given = given_settings(flags, flags, os.environ)
    except SettingsError as error:
        raise _WrongSetting(str(error)) from None
    listen = given.get("listen")
    try:
        address = whereabouts.reachable(*as_address(str(listen.value))) if listen else None
    except ValueError as error:
        raise _WrongSetting(str(given["listen"].wrong("listen", str(error)))) from None
    return as_folder(given["data"].value), address


class EngineClient:
    def __init__(self, data: str | None, listen: str | None) -> None:
        self._data, address = _locate({"data": data, "listen": listen})
        try:
            self.token = whereabouts.read(self._data, whereabouts.TOKEN_FILE)
            noted = whereabouts.read(self._data, whereabouts.ADDRESS_FILE)
        except OSError as error:
            raise Unreachable(
                f"Cannot read {error.filename}: {error.strerror}. Run this as the engine's user."
            ) from None
        self.address = address or noted
        if not self.address or not self.token:
            raise Unreachable(
                f"Ripresa is not running with the data folder {self._data}, or has no port. "
                "Start it with `ripresa serve`, or give its --data."
            )

    def get(self, path: str) -> Any:
        return self._request("GET", path, None)

    def post(self, path: str, /, **fields: Any) -> Any:
        given = {key: value for key, value in fields.items() if value is not None}
        return self._request("POST", path, json.dumps(given).encode())

    def _request(self, method: str, path: str, body: bytes | None) -> Any:
        # Not urllib, which would send the token through a proxy named in the environment.
        connection = HTTPConnection(self.address, timeout=TIMEOUT_S)
        headers = {"Authorization": f"Bearer {self.token}".encode()}
        unsure = ""
        try:
            self._recognise(connection)
            unsure = " The command may have been carried out." if path.startswith("cmd/") else ""
            connection.request(method, f"/api/{path}", body, headers)
            response = connection.getresponse()
            reply = json.loads(response.read())
        except ConnectionRefusedError:
            raise Unreachable(
                f"Ripresa is not running at {self.address}. Start it with `ripresa serve`."
            ) from None
        except (OSError, HTTPException, ValueError):
            raise Unreachable(f"Ripresa did not answer at {self.address}.{unsure}") from None
        finally:
            connection.close()
        if response.status != 200:
            raise Refused(reply)
        return reply

    def _recognise(self, connection: HTTPConnection) -> None:
        """Anyone may take the port of an engine that is down, so it proves itself first."""
        challenge = os.urandom(16).hex()
        connection.request("GET", f"/proof/{challenge}")
        # The proof holds for this connection only.
        connection.auto_open = 0
        wanted = whereabouts.proof(self.token, challenge).encode()
        if not compare_digest(connection.getresponse().read(len(wanted) + 1), wanted):
            raise Unreachable(
                f"What answers at {self.address} does not know the token in {self._data}, and was "
                "not sent it. Start Ripresa, or give the --data that it runs with."
            )
