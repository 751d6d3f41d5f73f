"""What Home Assistant's actions do: whether one may be repeated, and how it shows.

An action that is not here is a `once` that nothing can confirm.
"""
# ruff: noqa: SIM905

from dataclasses import dataclass, replace
from typing import Any, Literal

from ripresa.language.steps.base import EffectClass


@dataclass(frozen=True, slots=True)
class Rule:
    effect: EffectClass = "set"
    # The states that show that it worked, and those that show that it is under way.
    states: tuple[str, ...] = ()
    moving: tuple[str, ...] = ()
    # It has worked once the state is anything but this.
    leaves: str | None = None
    # Or it has once the state, or `attribute`, is what the call's data has under `key`.
    key: str | None = None
    attribute: str | None = None
    tolerance: float = 0
    # What it changes in an entity. A newer write supersedes an older one of the same aspect.
    aspect: str | None = "state"
    switches: Literal["on", "off"] | None = None
    safe: bool = False
    # Whether it asks first when late. None means: if it is a `once`.
    risky: bool | None = None
    timeout_s: float = 10
    settle_s: float = 0


ON = Rule(states=("on",), switches="on")
OFF = Rule(states=("off",), switches="off")
SAFE_OFF = replace(OFF, safe=True)
NOT_OFF = Rule(leaves="off", switches="on")
OPEN = Rule(states=("open",), moving=("opening",), switches="on", risky=True, timeout_s=120)
CLOSE = Rule(states=("closed",), moving=("closing",), switches="off", timeout_s=120)
UNLOCK = Rule(states=("unlocked", "open"), moving=("unlocking",), switches="on", risky=True)
POSITION = replace(OPEN, states=(), key="position", attribute="current_position", tolerance=3)
POSITION = replace(POSITION, moving=("opening", "closing"))
# It overrules whatever we asked of the entity before, and leaves no state that we can foresee.
UNSEEN = Rule()
RELATIVE = Rule("once")
# It may leave the entity on, and so owes a later "off".
RELATIVE_ON = replace(RELATIVE, switches="on")
HARMLESS = Rule(aspect=None)
READ = Rule("read", aspect=None)
MESSAGE = Rule("once", aspect=None, risky=False)
UNKNOWN = Rule("once", aspect=None)


def _sets(key: str, attribute: str | None = None, tolerance: float = 0) -> Rule:
    attribute = attribute or key
    return Rule(key=key, attribute=attribute, aspect=attribute, tolerance=tolerance)


def _arms(mode: str) -> Rule:
    return Rule(states=(f"armed_{mode}",), moving=("arming",), timeout_s=120)


RULES: dict[str, Rule] = {
    **{
        f"{domain}.turn_on": ON
        for domain in "automation fan humidifier input_boolean light remote siren switch".split()
    },
    **{f"{domain}.turn_on": NOT_OFF for domain in ("climate", "water_heater")},
    **{f"{domain}.turn_off": OFF for domain in "automation input_boolean remote siren".split()},
    **{
        f"{domain}.turn_off": SAFE_OFF
        for domain in "climate fan humidifier switch water_heater".split()
    },
    # Some lamps report off at once, fail to get there, and then report on again.
    "light.turn_off": replace(OFF, settle_s=2),
    "media_player.turn_on": replace(UNSEEN, switches="on"),
    "media_player.turn_off": replace(UNSEEN, switches="off"),
    "cover.open_cover": OPEN,
    "cover.close_cover": CLOSE,
    "cover.set_cover_position": POSITION,
    "cover.set_cover_tilt_position": _sets("tilt_position", "current_tilt_position", 3),
    "cover.open_cover_tilt": Rule(aspect="current_tilt_position"),
    "cover.close_cover_tilt": Rule(aspect="current_tilt_position"),
    "valve.open_valve": OPEN,
    "valve.close_valve": replace(CLOSE, safe=True, timeout_s=30),
    "valve.set_valve_position": POSITION,
    "lock.lock": Rule(states=("locked",), moving=("locking",), switches="off", timeout_s=30),
    "lock.unlock": replace(UNLOCK, timeout_s=30),
    # It pulls the latch each time.
    "lock.open": Rule("once", switches="on"),
    **{
        f"alarm_control_panel.alarm_arm_{mode}": _arms(mode)
        for mode in ("away", "home", "night", "vacation", "custom_bypass")
    },
    "alarm_control_panel.alarm_disarm": Rule(
        states=("disarmed",), moving=("disarming",), risky=True
    ),
    "climate.set_hvac_mode": Rule(key="hvac_mode", switches="on"),
    "climate.set_temperature": _sets("temperature", tolerance=0.5),
    "climate.set_humidity": _sets("humidity", tolerance=1),
    "climate.set_preset_mode": _sets("preset_mode"),
    "climate.set_fan_mode": _sets("fan_mode"),
    "climate.set_swing_mode": _sets("swing_mode"),
    "water_heater.set_temperature": _sets("temperature", tolerance=0.5),
    "water_heater.set_operation_mode": Rule(key="operation_mode", switches="on"),
    "water_heater.set_away_mode": Rule(aspect="away_mode"),
    "humidifier.set_humidity": _sets("humidity", tolerance=1),
    "humidifier.set_mode": _sets("mode"),
    # A fan rounds a percentage to its few speeds, so only "on" can be foreseen.
    "fan.set_percentage": ON,
    "fan.increase_speed": RELATIVE_ON,
    "fan.set_preset_mode": _sets("preset_mode"),
    "fan.set_direction": _sets("direction"),
    "fan.oscillate": Rule(aspect="oscillating"),
    "media_player.volume_set": _sets("volume_level", tolerance=0.05),
    "media_player.volume_mute": Rule(aspect="is_volume_muted"),
    "media_player.select_source": Rule(aspect="source"),
    **{
        f"{domain}.set_value": Rule(key="value")
        for domain in "counter input_number input_text number text".split()
    },
    **{f"{domain}.select_option": Rule(key="option") for domain in ("input_select", "select")},
    **dict.fromkeys(
        """camera.turn_off camera.turn_on counter.reset cover.stop_cover date.set_value
        datetime.set_value input_datetime.set_datetime input_select.select_first
        input_select.select_last lawn_mower.dock lawn_mower.pause media_player.media_pause
        media_player.media_play media_player.media_stop select.select_first select.select_last
        time.set_value timer.cancel timer.pause vacuum.pause vacuum.return_to_base vacuum.stop
        valve.stop_valve""".split(),
        UNSEEN,
    ),
    **dict.fromkeys(
        """homeassistant.update_entity input_select.set_options persistent_notification.dismiss
        scene.apply scene.turn_on script.turn_off""".split(),
        HARMLESS,
    ),
    **dict.fromkeys(
        """counter.decrement counter.increment fan.decrease_speed
        input_number.decrement input_number.increment input_select.select_next
        input_select.select_previous select.select_next select.select_previous""".split(),
        RELATIVE,
    ),
    **dict.fromkeys(("calendar.get_events", "todo.get_items", "weather.get_forecasts"), READ),
}
MESSAGE_DOMAINS = frozenset({"logbook", "notify", "persistent_notification", "system_log", "tts"})
# With one of these in its data, `turn_on` does something new each time.
RELATIVE_KEYS = frozenset({"brightness_step", "brightness_step_pct", "flash", "duration"})
# With one of these at zero, it switches off.
LEVEL_KEYS = ("brightness", "brightness_pct", "percentage", "position")
# Given a mode, `set_temperature` switches as the action for that mode does.
MODE_ACTIONS = {
    "climate.set_temperature": "climate.set_hvac_mode",
    "water_heater.set_temperature": "water_heater.set_operation_mode",
}
# The keys whose values can turn an "on" into an "off".
DECIDING_KEYS = (*LEVEL_KEYS, "hvac_mode", "operation_mode")
# A scene may unlock, open or disarm these, and Home Assistant does not tell which way it goes.
RISKY_DOMAINS = ("alarm_control_panel.", "cover.", "lock.", "valve.")
OFF_ACTIONS = {"cover": "close_cover", "valve": "close_valve"}
# `homeassistant.turn_on` and its kin hand each entity to its own domain's action.
GENERIC = frozenset(f"homeassistant.{name}" for name in ("turn_on", "turn_off", "toggle"))

# A device action's `type`, where it is not also the name of the action that it calls.
DEVICE_ACTIONS = {
    "cover.open": "cover.open_cover",
    "cover.close": "cover.close_cover",
    "cover.stop": "cover.stop_cover",
    "cover.set_position": "cover.set_cover_position",
    "mobile_app.notify": "notify.mobile_app",
    **{
        f"alarm_control_panel.{kind}": f"alarm_control_panel.alarm_{kind}"
        for kind in ("arm_away", "arm_home", "arm_night", "arm_vacation", "disarm")
    },
}


def _is_zero(value: Any) -> bool:
    return str(value) in ("0", "0.0")


def rule_for(action: str, data: dict[str, Any]) -> Rule:
    domain, _, name = action.partition(".")
    if domain in MESSAGE_DOMAINS and action not in RULES:
        return MESSAGE
    rule = RULES.get(action) or (RELATIVE_ON if name == "toggle" else UNKNOWN)
    if action in MODE_ACTIONS and (mode := RULES[MODE_ACTIONS[action]]).key in data:
        rule = mode
    if rule is ON and not RELATIVE_KEYS.isdisjoint(data):
        return RELATIVE_ON
    at_zero = rule in (ON, POSITION) and any(_is_zero(data.get(key)) for key in LEVEL_KEYS)
    if at_zero or (rule.switches == "on" and rule.key and data.get(rule.key) == "off"):
        return RULES[f"{domain}.{OFF_ACTIONS.get(domain, 'turn_off')}"]
    return rule


def rules_by_entity(action: str, data: dict[str, Any], entity_ids: list[str]) -> dict[str, Rule]:
    """The entities that the action reaches: Home Assistant passes over those of other domains."""
    domain, _, name = action.partition(".")
    if action in GENERIC:
        own = {entity_id: f"{entity_id.partition('.')[0]}.{name}" for entity_id in entity_ids}
        return {
            entity_id: rule_for(own_action, data)
            for entity_id, own_action in own.items()
            if own_action.replace(".toggle", ".turn_off") in RULES
            or entity_id.startswith(("script.", "group."))
        }
    rule = rule_for(action, data)
    return {
        entity_id: rule
        for entity_id in entity_ids
        if rule.aspect is None or entity_id.startswith(f"{domain}.")
    }


def may_switch(action: str, direction: str) -> bool:
    """From its name alone."""
    rule = rule_for(MODE_ACTIONS.get(action, action), {})
    by_data = rule is ON or (rule.key is not None and rule.switches == "on")
    return action in GENERIC or by_data or rule.switches == direction


def expectation(rule: Rule, data: dict[str, Any]) -> dict[str, Any] | None:
    """How the entity will show it, as the driver reads that."""
    if rule.key in data:
        wanted = {"values": [data[rule.key]], "tolerance": rule.tolerance}
    elif rule.states:
        wanted = {"values": list(rule.states)}
    elif rule.leaves:
        wanted = {"leaves": rule.leaves}
    else:
        return None
    return wanted | {"attribute": rule.attribute, "moving": list(rule.moving)}
