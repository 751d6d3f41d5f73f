"""A binary switch behind Z-Wave JS UI's MQTT gateway."""

from typing import Any

from ripresa.drill.devices.device import Switch, as_mapping

_GATEWAY = "zwave/_CLIENTS/ZWAVE_GATEWAY-zwave-js-ui"
_FAILED, _SENT_UNSUPERVISED = 2, 254


class ZwaveSwitch(Switch):
    def __init__(self, node: int = 5) -> None:
        super().__init__(str(node))
        self._node = node

    @property
    def filters(self) -> list[str]:
        return [f"{_GATEWAY}/api/{api}/set" for api in ("writeValue", "pollValue")]

    @property
    def availability(self) -> tuple[str, Any, Any]:
        return f"{_GATEWAY}/status", {"value": True}, {"value": False}

    def is_query(self, topic: str, text: str) -> bool:
        return "/pollValue/" in topic

    def answer(self, topic: str, text: str) -> None:
        if self._is_for_us(as_mapping(text)):
            self._reply(topic, as_mapping(text), self.is_on)

    def obey(self, topic: str, text: str, *, fails: bool) -> None:
        call = as_mapping(text)
        if not self._is_for_us(call):
            return
        if not fails:
            self._switch(call["args"][1])
        self._reply(topic, call, {"status": _FAILED if fails else _SENT_UNSUPERVISED})

    def report_state(self) -> None:
        topic = f"zwave/nodeID_{self._node}/37/0/currentValue"
        self._report(topic, {"value": self.is_on}, retain=True)

    def _is_for_us(self, call: dict[str, Any]) -> bool:
        value_id = call.get("args", [{}])[0]
        return (value_id.get("nodeId"), value_id.get("commandClass")) == (self._node, 37)

    def _reply(self, topic: str, call: dict[str, Any], result: Any) -> None:
        # `success` is true whatever became of the write.
        reply = {"success": True, "result": result, "args": call["args"], "origin": call}
        self._report(topic.removesuffix("/set"), reply)
