"""An `ai_task` entity that gives the answers in answers.json, in order. Runs in Home Assistant."""

import json
from pathlib import Path

from homeassistant.components import ai_task
from homeassistant.components.ai_task.const import DATA_COMPONENT
from homeassistant.setup import async_setup_component

ANSWERS = json.loads(Path(__file__).with_name("answers.json").read_text())


class Scripted(ai_task.AITaskEntity):
    _attr_name = "Scripted"
    _attr_supported_features = ai_task.AITaskEntityFeature.GENERATE_DATA

    async def _async_generate_data(self, task, chat_log):
        answer = ANSWERS.pop(0)
        data = task.structure(answer) if task.structure else answer
        return ai_task.GenDataTaskResult(chat_log.conversation_id, data)


async def async_setup(hass, config):
    await async_setup_component(hass, "ai_task", config)
    await hass.data[DATA_COMPONENT].async_add_entities([Scripted()])
    return True
