"""Publishes the lines of its input at a steady rate: `sender.py PORT TOPIC QOS PER_SECOND`.

It then prints how many replies of each kind came on `ripresa/reply`.
"""

import asyncio
import json
import sys
import time
from collections import Counter

from ripresa.connections.mqtt import MqttBroker

# Replies that have not come after this long a silence never will.
SILENCE_S = 2.0


async def main(port, topic, qos, per_second):
    async def resolve_url():
        return f"mqtt://127.0.0.1:{port}"

    def on_reply(message):
        replies[json.loads(message.payload).get("error", {}).get("code", "ok")] += 1

    payloads, replies, connected = sys.stdin.buffer.readlines(), Counter(), asyncio.Event()
    mqtt = MqttBroker(resolve_url, "sender", None)
    mqtt.subscribe("ripresa/reply", on_reply)
    mqtt.on_link(lambda _: connected.set())
    connection = asyncio.create_task(mqtt.run())
    await connected.wait()
    started_at = time.perf_counter()
    for number, payload in enumerate(payloads):
        if (early_s := started_at + number / per_second - time.perf_counter()) > 0:
            await asyncio.sleep(early_s)
        mqtt.publish(topic, payload.strip(), qos=qos)
    heard = None
    while topic.startswith("ripresa/") and replies.total() not in (heard, len(payloads)):
        heard = replies.total()
        await asyncio.sleep(SILENCE_S)
    await mqtt.close()
    await connection
    print(json.dumps(replies))


asyncio.run(main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])))
