"""The device of the write workloads: `lamp.py BROKER_PORT`. It reports each write's ID at once."""

import json
import socket
import sys

from paho.mqtt.client import CallbackAPIVersion, Client


def report(client, _data, message):
    client.publish("home/lamp/state", json.dumps({"last_id": json.loads(message.payload)["id"]}))


lamp = Client(CallbackAPIVersion.VERSION2)
lamp.on_message = report
lamp.on_subscribe = lambda *_: print("ready", flush=True)
lamp.connect("127.0.0.1", int(sys.argv[1]))
lamp.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
lamp.subscribe("home/lamp/set")
lamp.loop_forever()
