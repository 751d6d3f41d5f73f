"""Home Assistant as far as phones need it, for stories that take days of virtual time.

tests/phone/test_with_core.py holds the real Core to the same behaviour.
"""

import asyncio
import hashlib
import itertools
from dataclasses import dataclass

from ripresa.connections.home_assistant import Boot, NotSent, Refused
from ripresa.interfaces.phone.attach import attach

ANNA, BRUNO = "notify.mobile_app_anna", "notify.mobile_app_bruno"
FAMILY = "notify.family"
USERS = {"id-anna": "Anna", "id-bruno": "Bruno"}


@dataclass
class Push:
    at: float
    message: str
    title: str | None
    data: dict

    @property
    def buttons(self):
        return {button["title"]: button["action"] for button in self.data.get("actions", ())}


class Screen:
    def __init__(self):
        self.pushes = []
        self.showing = {}
        self.reachable = True

    @property
    def questions(self):
        return [push for push in self.showing.values() if push.buttons]

    @property
    def counted(self):
        """The push service does not count a clearing."""
        return [push for push in self.pushes if push.message != "clear_notification"]

    @property
    def last(self):
        return self.counted[-1]

    def receive(self, push):
        self.pushes.append(push)
        if push.message == "clear_notification":
            self.showing.pop(push.data["tag"], None)
        else:
            self.showing[push.data["tag"]] = push


class StandIn:
    def __init__(self, home, notify=ANNA):
        self.notify = notify
        self.config = {"language": "en"}
        self.boot = Boot()
        self.screens = {name: Screen() for name in (ANNA, BRUNO, FAMILY)}
        self.anna, self.bruno, self.family = self.screens.values()
        self.drawer = {}
        self.has_relay = False
        self.connected = True
        self._home = home
        self._taps = itertools.count()
        home.plugs.append(self._plug)

    def _plug(self, runtime, mqtt):
        self._listeners, self._subscriptions = [], []
        attach(runtime, mqtt, self, self.notify)
        self._announce()

    def _announce(self):
        for listener in list(self._listeners):
            listener(self.connected)

    def set_up(self, up):
        async def change():
            self.connected = up
            self.drawer.clear()
            if self._home.is_running:
                self._announce()

        self._home.run(change())
        self._home.wait()

    def on_link(self, listener):
        listeners = self._listeners
        listeners.append(listener)
        return lambda: listeners.remove(listener)

    def subscribe(self, message, on_event, on_refusal=None):
        self._subscriptions.append((message["event_type"], on_event))

    def command(self, message):
        reply = asyncio.get_running_loop().create_future()
        try:
            reply.set_result(self._carry_out(message))
        except (NotSent, Refused) as error:
            reply.set_exception(error)
        return reply

    def _carry_out(self, message):
        if not self.connected:
            raise NotSent
        if message["type"] == "config/auth/list":
            fields = {"username": None, "is_active": True}
            return [{"id": user_id, "name": name, **fields} for user_id, name in USERS.items()]
        action, data = f"{message['domain']}.{message['service']}", message["service_data"]
        if action == "persistent_notification.create":
            self.drawer[data["notification_id"]] = data
        elif action == "persistent_notification.dismiss":
            self.drawer.pop(data["notification_id"], None)
        elif action not in self.screens:
            raise Refused("not_found", f"Action {action} not found.")
        elif not self.screens[action].reachable:
            raise Refused("home_assistant_error", f"Not connected to local push: {data}")
        else:
            push = Push(self._home.wall(), data["message"], data.get("title"), data["data"])
            self.screens[action].receive(push)
        return None

    def tap(self, action, user_id="id-anna"):
        """Returns what the relay publishes for it."""
        tap_id, tapped_at = f"tap-{next(self._taps)}", int(self._home.wall())
        event = {"data": {"action": action}, "context": {"id": tap_id, "user_id": user_id}}
        for event_type, on_event in self._subscriptions if self._home.is_running else ():
            if event_type == "mobile_app_notification_action":
                self._home.loop.call_soon(on_event, event)
        _, question_id, choice, _ = action.split("_")
        proof = hashlib.sha256(f"{user_id or ''}|{tap_id}|{tapped_at}|{action}".encode())
        relayed = {"question_id": question_id, "choice": choice, "user_id": user_id or ""}
        relayed |= {"tap_id": tap_id, "tapped_at": tapped_at, "proof": proof.hexdigest()}
        if self.has_relay:
            self._home.publish("ripresa/tap", relayed)
        self._home.wait()
        return relayed
