"""Chooses the watch for a trigger."""
# ruff: noqa: SIM905

from dataclasses import replace

from ripresa.connections.home_assistant import Cancel, Json
from ripresa.runtime.home_watchers.base import Home, Watch
from ripresa.runtime.home_watchers.entities import NumericWatch, StateWatch
from ripresa.runtime.home_watchers.relayed import RelayedHoldWatch, RelayedWatch, period_of
from ripresa.runtime.home_watchers.templates import ConditionWatch, TemplateWatch
from ripresa.runtime.home_watchers.times import MomentWatch, StartWatch
from ripresa.runtime.surroundings import Job

# The runtime applies these to triggers of every kind.
COMMON_KEYS = frozenset({"id", "alias", "enabled", "variables", "catch_up"})
WATCHES: dict[str, type[Watch]] = {
    "state": StateWatch,
    "numeric_state": NumericWatch,
    "template": TemplateWatch,
    "time": MomentWatch,
    "sun": MomentWatch,
}
# The device triggers that mean `on` for a binary sensor. All its others mean `off`.
SENSOR_ON_TYPES = frozenset(
    """bat_low charging co cold connected gas glass_break hot light moist motion moving not_locked
    occupied opened plugged_in powered present problem running smoke sound tampered turned_on
    unsafe update vibration""".split()
)
SWITCHED = {"turned_on": "on", "turned_off": "off"}
SWITCHED_DOMAINS = frozenset({"fan", "humidifier", "light", "remote", "switch"})


def watch_trigger(home: Home, job: Job) -> Cancel:
    spec = _as_state_trigger({key: job.spec[key] for key in job.spec if key not in COMMON_KEYS})
    if spec["trigger"] == "homeassistant" and spec.get("event") == "start":
        watch: type[Watch] = StartWatch
    else:
        relayed = RelayedHoldWatch if period_of(spec) else RelayedWatch
        watch = WATCHES.get(spec["trigger"], relayed)
    return watch(home, replace(job, spec=spec)).cancel


def watch_condition(home: Home, job: Job) -> Cancel:
    return ConditionWatch(home, job).cancel


def _as_state_trigger(spec: Json) -> Json:
    """The editor's commonest device triggers are state triggers, and we can do more for those."""
    if spec["trigger"] != "device" or "entity_id" not in spec:
        return spec
    domain, kind = spec.get("domain"), str(spec.get("type"))
    kept: Json = {key: spec[key] for key in ("entity_id", "for", "above", "below") if key in spec}
    kept["platform"] = "device"
    if domain == "sensor":
        return {"trigger": "numeric_state", **kept}
    if domain == "binary_sensor":
        return {"trigger": "state", "to": "on" if kind in SENSOR_ON_TYPES else "off", **kept}
    if domain == "lock":
        return {"trigger": "state", "to": kind, **kept}
    if domain in SWITCHED_DOMAINS and kind in SWITCHED:
        return {"trigger": "state", "to": SWITCHED[kind], **kept}
    return spec
