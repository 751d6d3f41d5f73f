"""Examples of what goes over MQTT and HTTP."""

import argparse
import json
import re
from pathlib import Path
from urllib.parse import urlsplit

from paho.mqtt.client import topic_matches_sub

from rig.api import Api, fetch
from rig.manual import ROOT
from ripresa.interfaces.phone.buttons import RelayedTap
from ripresa.settings import load_settings


def replies(example, desk):
    """Each is what a `dispatch` of the flow that it names really gets."""
    for shown in map(json.loads, example.text.splitlines()):
        flow = shown["flow"] if shown["ok"] else shown["error"]["message"].split("'")[1]
        real = desk.home.command("dispatch", flow=flow)
        real |= {key: shown[key] for key in ("request_id", "run_id") if key in real}
        assert shown == real, f"The real reply is {real}."


def relayed_tap(example, desk):
    shown = json.loads(example.text.replace("...", ""))
    RelayedTap.model_validate(shown)
    relay = (ROOT / "blueprints/automation/ripresa/relay.yaml").read_text(encoding="utf-8")
    sent = re.findall(r"^ +'(\w+)': ", relay, re.MULTILINE)
    assert list(shown) == sent, f"The relay sends {sent}."


def _parse(words, **flags):
    parser = argparse.ArgumentParser()
    for flag, options in flags.items():
        parser.add_argument(flag if len(flag) > 1 else f"-{flag}", **options)
    given, unknown = parser.parse_known_args(words)
    assert not unknown, f"This check does not know {unknown}."
    return given


def mosquitto_pub(words, desk):
    given, home = _parse(words, q={}, t={}, m={}), desk.home
    assert given.q == "1", "Only at QoS 1 does the broker keep a command."
    if not given.t.endswith("/dispatch"):
        home.dispatch(json.loads(given.m)["flow"])
    seen = len(home.network.log)
    home.publish(given.t, given.m)
    answers = [m.payload for m in home.network.log[seen:] if m.topic.startswith("ripresa/reply")]
    assert [json.loads(one)["ok"] for one in answers] == [True], f"The replies are {answers}."


def mosquitto_sub(words, desk):
    given = _parse(words, v={"action": "store_true"}, t={"action": "append"})
    desk.home.dispatch("boost_the_heater")
    topics = {message.topic for message in desk.home.network.log if message.by_engine}
    for wanted in given.t:
        assert any(topic_matches_sub(wanted, t) for t in topics), f"Nothing comes on {wanted}."


def curl(words, desk):
    """The request goes to the test's own engine, in place of one with the default settings."""
    given, defaults = _parse(words, H={}, d={}, url={}), load_settings({}, {})
    url, token_file = urlsplit(given.url), Path(re.search(r"\$\(cat (.+)\)", given.H)[1])
    assert (url.hostname, url.port) == defaults.listen, f"It listens on {defaults.listen}."
    assert token_file.expanduser() == defaults.data / "token", f"The token is in {defaults.data}."
    name, value = re.sub(r"\$\(.+\)", Api(desk.engine).token, given.H).split(": ")
    answer = fetch(desk.engine.listen, url.path, given.d and given.d.encode(), {name: value})
    assert answer.status == 200, answer.text
