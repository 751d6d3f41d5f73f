"""The engine's HTTP interface as a script would use it."""

import json
from http.client import HTTPConnection
from typing import NamedTuple

from rig.waiting import TIMEOUT_S, wait_until


class Answer(NamedTuple):
    status: int
    text: str
    headers: dict

    @property
    def json(self):
        return json.loads(self.text)


def fetch(address, path, body=None, headers=None, *, source="127.0.0.1"):
    connection = HTTPConnection(address, timeout=TIMEOUT_S, source_address=(source, 0))
    content = body if isinstance(body, bytes | None) else json.dumps(body)
    try:
        connection.request("GET" if body is None else "POST", path, content, headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.read().decode(), dict(response.headers))
    finally:
        connection.close()


class Api:
    """With the token from the engine's data folder."""

    def __init__(self, engine):
        self._engine = engine

    @property
    def token(self):
        wait_until((self._engine.data / "address").exists, "the engine to have its port")
        return (self._engine.data / "token").read_text().strip()

    def __call__(self, path, body=None, **headers):
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        return fetch(self._engine.listen, f"/api/{path}", body, headers)
