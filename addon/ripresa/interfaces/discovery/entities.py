"""The discovery messages: one device for Ripresa, and one for each flow.

No flow's name or text is ever part of a template here, where Home Assistant would run it.
"""

import json
from hashlib import sha256
from typing import Any

from ripresa import __version__
from ripresa.engine.budget import USAGE_KEYS
from ripresa.language.flow import Flow

DISCOVERY_PREFIX = "homeassistant"
EVENT_TYPES = (
    *("approval_requested", "approval_closed", "held", "hold_closed", "reminder"),
    *("completed", "failed", "cancelled", "dropped", "unconfirmed", "alert", "recovered"),
)
# Home Assistant's recorder drops attributes over 16 KiB, and a list has up to 20 messages.
MAX_LISTED_MESSAGE_LENGTH = 140

Json = dict[str, Any]

# A removed flow's topics are emptied, and an empty payload defines no `value_json`.
_FLOW = "{% set flow = value_json | default({}) %}{% set run = flow.get('last_run') or {} %}"
_STATUS = _FLOW + "{{ 'error' if flow.get('error') else run.get('status', 'idle') }}"
_STATUS_ATTRIBUTES = _FLOW + (
    "{{ {'flow': flow.get('flow'), 'active': flow.get('active'), 'run_id': run.get('run_id'),"
    " 'waiting_for': run.get('waiting_for'), 'attention': run.get('attention'),"
    " 'run_error': run.get('error'), 'load_error': flow.get('error'),"
    " 'next_run_at': flow.get('next_run_at')} | to_json }}"
)
_BUDGET = _FLOW + (
    "{% set b = run.get('budget', {}) %}{% set most = namespace(share=0) %}"
    f"{{% for key in {list(USAGE_KEYS)} if b.get('max_' ~ key) %}}"
    "{% set most.share = [most.share, b[key] / b['max_' ~ key]] | max %}{% endfor %}"
    "{{ (most.share * 100) | round(1) }}"
)
_BUDGET_ATTRIBUTES = _FLOW + "{{ run.get('budget', {}) | to_json }}"
# The ID is read when the button is pressed, so the press can answer that question and no other.
_ANSWER = (
    "{{ {'approval_id': this.attributes.get('approval_id') or 'none', 'by': 'dashboard',"
    " 'sent_at': utcnow().isoformat()} | to_json }}"
)


def _shortened(name: str) -> str:
    return (
        f"{{% set all = namespace(list=[]) %}}{{% for one in value_json.{name} %}}"
        f"{{% set text = one.message | truncate({MAX_LISTED_MESSAGE_LENGTH}, true, '…') %}}"
        "{% set all.list = all.list + [dict(one, message=text)] %}{% endfor %}"
        f"{{{{ {{'{name}': all.list}} | to_json }}}}"
    )


def offer_topic(prefix: str, flow: str | None) -> str:
    """Shows the approval that a flow's buttons answer, or with None the whole home's."""
    return f"{prefix}/offer" if flow is None else f"{prefix}/flows/{flow}/offer"


class Entities:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def _id(self, flow: str | None) -> str:
        # Names may be in any script, and differ only in what an ID cannot hold.
        return f"ripresa_{sha256(repr((self._prefix, flow)).encode()).hexdigest()[:16]}"

    def topic(self, flow: str | None) -> str:
        return f"{DISCOVERY_PREFIX}/device/{self._id(flow)}/config"

    def home(self) -> Json:
        name = "Ripresa" if self._prefix == "ripresa" else f"Ripresa ({self._prefix})"
        device = {"name": name, "model": "Workflow engine", "sw_version": __version__}
        count, overview = "{{ value_json.count }}", f"{self._prefix}/overview"
        problem = self._sensor(
            "Problem",
            "mdi:alert-circle-outline",
            overview,
            "{{ 'ON' if value_json.problems else 'OFF' }}",
            "{{ {'problems': value_json.problems} | to_json }}",
        )
        components = {
            "approvals": self._sensor(
                "Approvals",
                "mdi:account-question",
                f"{self._prefix}/approvals",
                count,
                _shortened("pending"),
            ),
            "attention": self._sensor(
                "Attention",
                "mdi:hand-back-right",
                f"{self._prefix}/attention",
                count,
                _shortened("held"),
            ),
            "active_runs": self._sensor(
                "Active runs",
                "mdi:run",
                overview,
                "{{ value_json.active }}",
                "{{ {'runs': value_json.runs} | to_json }}",
            ),
            "problem": problem | {"platform": "binary_sensor", "device_class": "problem"},
            "cost_today": self._daily("Cost today", "mdi:scale-balance", "cost_units"),
            "tokens_today": self._daily("Tokens today", "mdi:counter", "tokens"),
            "": {
                "platform": "event",
                "name": None,
                "state_topic": f"{self._prefix}/events",
                "event_types": EVENT_TYPES,
            },
            **self._answers(None),
        }
        for key in ("approvals", "attention", "active_runs"):
            components[key]["state_class"] = "measurement"
        return self._device(None, device, components)

    def flow(self, name: str, flow: Flow | None, title: str) -> Json:
        device = {"name": title, "model": "Flow", "via_device": self._id(None)}
        state, icon = f"{self._prefix}/flows/{name}/state", (flow and flow.icon) or ""
        icon = icon if ":" in icon else "mdi:script-text-play"
        budget = self._sensor("Budget", "mdi:gauge", state, _BUDGET, _BUDGET_ATTRIBUTES)
        components = {
            "start": self._command("Start", "mdi:play", "dispatch", name),
            "cancel": self._command("Cancel", "mdi:stop", "cancel", name),
            **self._answers(name),
            "status": self._sensor("Status", icon, state, _STATUS, _STATUS_ATTRIBUTES),
            "budget": budget | {"unit_of_measurement": "%", "suggested_display_precision": 0},
        }
        return self._device(name, device, components)

    def _device(self, flow: str | None, device: Json, components: dict[str, Json]) -> Json:
        own_id = self._id(flow)
        for key, component in components.items():
            # Home Assistant makes a valid ID of it, and adds a number if that is taken.
            words = "_".join(filter(None, (self._prefix, flow, key)))
            component["default_entity_id"] = f"{component['platform']}.{words}"
            component["unique_id"] = f"{own_id}_{key or 'event'}"
            # An answer can wait in the broker. A start or a cancel would act on a later world.
            if key not in ("approve", "deny"):
                component["availability_topic"] = f"{self._prefix}/status"
        return {
            "device": {"identifiers": [own_id], "manufacturer": "Ripresa", **device},
            "origin": {"name": "Ripresa"},
            "qos": 1,
            "components": {key or "event": component for key, component in components.items()},
        }

    def _sensor(self, name: str, icon: str, topic: str, state: str, attributes: str) -> Json:
        return {
            "platform": "sensor",
            "name": name,
            "icon": icon,
            "state_topic": topic,
            "value_template": state,
            "json_attributes_topic": topic,
            "json_attributes_template": attributes,
        }

    def _daily(self, name: str, icon: str, key: str) -> Json:
        state = f"{{{{ value_json.{key} }}}}"
        limit = f"{{{{ {{'limit': value_json.max_{key}}} | to_json }}}}"
        sensor = self._sensor(name, icon, f"{self._prefix}/budget", state, limit)
        return sensor | {"state_class": "total_increasing"}

    def _button(self, name: str, icon: str, verb: str) -> Json:
        topic = f"{self._prefix}/cmd/{verb}"
        return {"platform": "button", "name": name, "icon": icon, "command_topic": topic}

    def _command(self, name: str, icon: str, verb: str, flow: str) -> Json:
        return self._button(name, icon, verb) | {"payload_press": json.dumps({"flow": flow})}

    def _answers(self, flow: str | None) -> dict[str, Json]:
        bound = {
            "command_template": _ANSWER,
            "json_attributes_topic": offer_topic(self._prefix, flow),
            "json_attributes_template": "{{ value or '{}' }}",
        }
        return {
            "approve": self._button("Approve", "mdi:check", "approve") | bound,
            "deny": self._button("Deny", "mdi:close", "deny") | bound,
        }
