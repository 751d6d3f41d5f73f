"""A phone as the real Core sees one: a registration, a push address and a webhook."""

import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rig.stand_in_phones import Push, Screen
from rig.waiting import wait_until


class Phone(Screen):
    def __init__(self, house, user):
        super().__init__()
        self._house = house
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        name = f"phone_{uuid.uuid4().hex[:8]}"
        self.action = f"notify.mobile_app_{name}"
        push_url = f"http://127.0.0.1:{self._server.server_port}/push"
        registration = {
            **dict.fromkeys(("device_id", "device_name"), name),
            **dict.fromkeys(("app_id", "app_name", "manufacturer", "model"), "rig"),
            "app_version": "1",
            "os_name": "Android",
            "os_version": "15",
            "supports_encryption": False,
            "app_data": {"push_token": name, "push_url": push_url},
        }
        registered = user.client.rest("POST", "/api/mobile_app/registrations", registration)
        self._webhook = f"/api/webhook/{registered['webhook_id']}"
        wait_until(
            lambda: f"mobile_app_{name}" in house.admin.command("get_services")["notify"],
            "the phone's notify action",
        )

    def _handler(self):
        phone = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                phone.receive(Push(time.time(), body["message"], body.get("title"), body["data"]))
                self.send_response(201)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(b"{}")

            def log_message(self, *_):
                pass

        return Handler

    def wait_for(self, words, *, count=1):
        """The nth push whose message has these words."""

        def found():
            return [push for push in self.pushes[:] if words in push.message][count - 1 :]

        return wait_until(found, f"a push with '{words}'")[0]

    def tap(self, action):
        """As iOS does it, which sends back less than Android."""
        event = {"event_type": "mobile_app_notification_action", "event_data": {"action": action}}
        self._house.admin.rest("POST", self._webhook, {"type": "fire_event", "data": event})

    def close(self):
        self._server.shutdown()
        self._server.server_close()
