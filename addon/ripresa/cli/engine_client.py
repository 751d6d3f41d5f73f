"""The command line's way to the running engine."""

import json
from http.client import HTTPConnection, HTTPException
from typing import Any

import click

from ripresa.interfaces.panel import whereabouts
from ripresa.settings import Settings

# Longer than the engine holds back an answer about changes.
TIMEOUT_S = 60


class Unreachable(click.ClickException):
    exit_code = 3


class Refused(click.ClickException):
    """The engine said no. With --json, its reply is the output."""

    def __init__(self, reply: dict[str, Any]) -> None:
        super().__init__(reply["error"]["message"])
        self.reply = reply


class EngineClient:
    def __init__(self, settings: Settings) -> None:
        self._data = settings.data
        try:
            self.token = whereabouts.read(settings.data, whereabouts.TOKEN_FILE)
            noted = whereabouts.read(settings.data, whereabouts.ADDRESS_FILE)
        except OSError as error:
            raise Unreachable(
                f"Cannot read {error.filename}: {error.strerror}. Run this as the engine's user."
            ) from None
        is_given = "listen" in settings.model_fields_set
        self.address = whereabouts.reachable(*settings.listen) if is_given else noted
        if not self.address or not self.token:
            raise Unreachable(
                f"Ripresa is not running with the data folder {settings.data}, or has no port. "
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
        try:
            connection.request(method, f"/api/{path}", body, headers)
            response = connection.getresponse()
            reply = json.loads(response.read())
        except ConnectionRefusedError:
            raise Unreachable(
                f"Ripresa is not running at {self.address}. Start it with `ripresa serve`."
            ) from None
        except (OSError, HTTPException, ValueError):
            unsure = " The command may have been carried out." if path.startswith("cmd/") else ""
            raise Unreachable(f"Ripresa did not answer at {self.address}.{unsure}") from None
        finally:
            connection.close()
        if response.status == 401:
            raise Unreachable(
                f"The engine at {self.address} does not take the token in {self._data}. "
                "Give the --data that it runs with."
            )
        if response.status != 200:
            raise Refused(reply)
        return reply
