"""The least that a durable confirmed write can cost: one synced row, one message, one report.

It has no command, no state, no template and no recovery, and so bounds what any engine can gain.
"""

import json
import socket
import sqlite3
import time
import uuid

from paho.mqtt.client import CallbackAPIVersion, Client


class BareWrites:
    def __init__(self, folder, broker):
        self._journal = sqlite3.connect(folder / "bare.db", isolation_level=None)
        self._journal.executescript(
            "PRAGMA journal_mode = wal; PRAGMA synchronous = full; CREATE TABLE intents (id)"
        )
        self._broker = broker
        self._last_id = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._journal.close()

    def _on_report(self, _client, _data, message):
        self._last_id = json.loads(message.payload)["last_id"]

    def _ten_writes_s(self, client):
        started_at = time.perf_counter()
        for _ in range(10):
            write_id = uuid.uuid4().hex
            self._journal.execute("INSERT INTO intents VALUES (?)", (write_id,))
            client.publish("home/bare/set", json.dumps({"id": write_id}))
            while self._last_id != write_id:
                client.loop()
        return time.perf_counter() - started_at

    def ten_writes(self, count):
        # Connected only for its turn, as nothing keeps the connection alive in between.
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_message = self._on_report
        client.connect(self._broker.host, self._broker.port)
        client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.subscribe("home/bare/state")
        seconds = [self._ten_writes_s(client) for _ in range(count)]
        client.disconnect()
        return seconds
