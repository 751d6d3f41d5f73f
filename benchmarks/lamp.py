"""The devices of the write workloads: `lamp.py BROKER_PORT`. Each reports a write's ID at once.

Every contender has a lamp of its own, or each report would wake the others too.
"""

import json
import socket
import sys

from paho.mqtt.client import CallbackAPIVersion, Client


def report(client, _data, message):
    topic = message.topic.removesuffix("/set") + "/state"
    client.publish(topic, json.dumps({"last_id": json.loads(message.payload)["id"]}))


lamp = Client(CallbackAPIVersion.VERSION2)
lamp.on_message = report
lamp.on_subscribe = lambda *_: print("ready", flush=True)
lamp.connect("127.0.0.1", int(sys.argv[1]))
lamp.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
lamp.subscribe("home/+/set")
lamp.loop_forever()
