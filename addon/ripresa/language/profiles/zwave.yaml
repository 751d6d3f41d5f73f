# Z-Wave JS UI's MQTT gateway; the name is the node's number. Value topics are cached, and
# `success: true` only says that the call returned. So the node itself is polled.
name: {type: integer, min: 1}
options:
  prefix: {type: path, default: zwave}
  gateway: {type: level, default: zwave-js-ui}
  endpoint: {type: integer, min: 0, default: 0}
define:
  gateway: "{{ given.prefix }}/_CLIENTS/ZWAVE_GATEWAY-{{ given.gateway }}"

writes:
  - set: {switch: {type: switch}}
    write: &write
      topic: ${gateway}/api/writeValue/set
      target: "{{ given.prefix }} {{ given.gateway }} node {{ given.name }} endpoint {{ given.endpoint }}"
      payload:
        cid: "{{ correlation_id }}"
        args:
          - &value
            nodeId: "{{ given.name }}"
            # Binary Switch and Multilevel Switch.
            commandClass: "{{ 37 if 'switch' in wanted else 38 }}"
            endpoint: "{{ given.endpoint }}"
            property: targetValue
          - "{{ wanted[given.attribute] }}"
      confirm:
        topic: ["${gateway}/api/writeValue", "${gateway}/api/pollValue"]
        availability: ${gateway}/status
        query:
          topic: ${gateway}/api/pollValue/set
          payload: {cid: "{{ nonce }}", args: [{<<: *value, property: currentValue}]}
          after: 0.5
        # The statuses are: working, sent without supervision, and done.
        refused: >-
          {{ value_json.origin.cid == correlation_id
             and not (value_json.success and value_json.result.status in [1, 254, 255]) }}
        when: "{{ value_json.origin.cid == nonce and value_json.success and 'result' in value_json }}"
        until: "{{ value_json.result == wanted[given.attribute] }}"
        timeout: 15

  - set: {level: {type: integer, min: 0, max: 99}}
    write: *write
