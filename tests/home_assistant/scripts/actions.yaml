# Each script here runs in Home Assistant and in Ripresa. See test_differential.py.

action_with_nested_data:
  sequence:
    - action: rig.record
      data: {room: hall, levels: [1, 2.5, true, null], more: {deep: {text: "è così"}}}

old_service_spelling:
  sequence:
    - service: rig.record
      data_template: {sum: "{{ 1 + 1 }}"}
    - service: RIG.Record
      data: {first: 1, both: old}
      data_template: {both: new}

service_template_spelling:
  sequence:
    - service_template: "input_boolean.turn_{{ 'on' if true else 'off' }}"
      entity_id: input_boolean.lamp

action_name_from_a_state:
  sequence:
    - action: "input_boolean.turn_{{ 'off' if is_state('input_boolean.lamp', 'on') else 'on' }}"
      target: {entity_id: input_boolean.lamp}
    - action: "input_boolean.turn_{{ 'off' if is_state('input_boolean.lamp', 'on') else 'on' }}"
      target: {entity_id: input_boolean.lamp}

entities_between_commas:
  sequence:
    - action: input_boolean.turn_on
      entity_id: input_boolean.lamp, Input_Boolean.Fan
    - action: rig.record
      data: {fan: "{{ states('input_boolean.fan') }}"}

entity_in_data:
  sequence:
    - action: input_number.set_value
      data: {entity_id: input_number.level, value: "{{ 20 + 1.5 }}"}
    - action: rig.record
      data: {level: "{{ states('input_number.level') }}"}

target_from_one_template:
  sequence:
    - action: input_boolean.turn_on
      target: "{{ {'entity_id': ['input_boolean.fan', 'input_boolean.guest']} }}"

data_from_one_template:
  sequence:
    - action: rig.record
      data: "{{ {'a': 1, 'b': [2, 3]} }}"
      data_template: {c: "{{ 4 }}"}

target_by_area_label_and_device:
  sequence:
    - action: input_boolean.turn_on
      target: {area_id: study}
    - action: input_boolean.turn_on
      target: {label_id: [visitors]}
    - action: switch.turn_on
      target: {device_id: THE_DEVICE}
    - action: rig.record
      data:
        states: "{{ ['input_boolean.fan', 'input_boolean.guest'] | map('states') | list }}"

target_by_registry_id:
  sequence:
    - action: switch.turn_on
      target: {entity_id: THE_REGISTRY_ID}

target_all_and_none:
  sequence:
    - action: input_boolean.turn_on
      target: {entity_id: all}
    - action: input_boolean.turn_off
      target: {entity_id: none}
    - action: rig.record
      data: {lamp: "{{ states('input_boolean.lamp') }}"}

generic_turn_on:
  sequence:
    - action: homeassistant.turn_on
      target: {entity_id: input_boolean.lamp}
    - action: homeassistant.toggle
      target: {entity_id: input_boolean.lamp}

switching_on_twice_calls_twice:
  sequence:
    - action: input_boolean.turn_on
      target: {entity_id: input_boolean.lamp}
    - action: input_boolean.turn_on
      target: {entity_id: input_boolean.lamp}

relative_actions:
  sequence:
    - repeat:
        count: 3
        sequence:
          - action: counter.increment
            target: {entity_id: counter.visits}
    - action: input_select.select_next
      target: {entity_id: input_select.mode}
    - action: rig.record
      data: {visits: "{{ states('counter.visits') }}", mode: "{{ states('input_select.mode') }}"}

response_of_an_action:
  sequence:
    - action: rig.echo
      data: {forecast: [{high: 21}, {high: 25}]}
      response_variable: weather
    - action: rig.record
      data: {warmest: "{{ weather.forecast | map(attribute='high') | max }}"}

calling_another_script:
  sequence:
    - action: script.stop_with_a_response
      response_variable: answer
    - action: rig.record
      data: {answer: "{{ answer }}"}

editor_metadata:
  sequence:
    - alias: Say hello
      note: Written in the editor
      action: rig.record
      metadata: {}
      data: {}

json_stays_text_for_a_text_helper:
  sequence:
    - action: input_text.set_value
      target: {entity_id: input_text.note}
      data: {value: "Lamp {{ states('input_boolean.lamp') }}, {{ [1, 2] | to_json }}"}
    - action: rig.record
      data: {note: "{{ states('input_text.note') }}"}

device_action:
  sequence:
    - {device_id: THE_DEVICE, domain: switch, entity_id: THE_REGISTRY_ID, type: turn_on}
    - wait_template: "{{ is_state('THE_SWITCH', 'on') }}"
    - {device_id: THE_DEVICE, domain: switch, entity_id: THE_REGISTRY_ID, type: toggle}

scene_step:
  sequence:
    - scene: scene.evening
    - action: rig.record
      data: {lamp: "{{ states('input_boolean.lamp') }}"}

event_step:
  sequence:
    - event: rig_event
    - event: rig_event
      event_data: {who: "{{ 'cat' | upper }}", count: "{{ 2 * 2 }}"}
      event_data_template: {old: "{{ true }}"}

conversation_response:
  sequence:
    - set_conversation_response: "It is {{ states('input_select.mode') }}"
    - action: rig.record
