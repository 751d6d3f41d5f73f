# The bridge merges every report with its cache, and replays that cache as live messages. So state
# is confirmed only by a read of the device whose answer comes back under a key that holds our
# nonce (`action_` keeps that key out of the cache). No ID goes into a write: on Tuya devices an
# unknown key blocks it.
name: {type: path}
options:
  prefix: {type: path, default: zigbee2mqtt}
  # Off for groups, Tuya datapoint devices and `optimistic: false`, which cannot answer that read.
  reads: {type: switch, default: true}
  endpoint: {type: text, default: ""}
define:
  base: "{{ given.prefix }}/{{ given.name }}"
  suffix: "('_' ~ given.endpoint if given.endpoint else '')"
  answer_key: "('action_' ~ nonce ~ ${suffix})"
  answer: "value_json[${answer_key}]"
  position: "('ON' if wanted[given.attribute] else 'OFF')"

writes:
  - set: &switch {"state(_(?P<endpoint>\\w+))?": {type: switch}}
    only_with: {reads: true}
    write:
      topic: ${base}/set
      payload: &switch_payload {"{{ given.attribute }}": "{{ ${position} }}"}
      confirm: &read
        topic: ${base}
        availability: &availability ["{{ given.prefix }}/bridge/state", "${base}/availability"]
        query: &query
          topic: ${base}/set
          payload:
            "read{{ ${suffix} }}":
              {cluster: genOnOff, attributes: [onOff], state_property: "action_{{ nonce }}"}
          after: 0.3
        when: "{{ ${answer_key} in value_json }}"
        until: "{{ ${answer}.onOff | bool == wanted[given.attribute] }}"
    # The timer's field holds 6553 seconds. A longer stretch is timed by Ripresa alone.
    timed:
      payload: >-
        {{ {given.attribute: 'ON'} | combine({'on_time' ~ ${suffix}: ${seconds}}
           if ${seconds} <= 6553 else {}) }}

  # A timed "on" gets no report from the bridge, so these devices are timed by Ripresa alone.
  - set: *switch
    write:
      topic: ${base}/set
      payload: *switch_payload
      confirm: &report
        topic: ${base}
        availability: *availability
        cached: true
        until: "{{ value_json[given.attribute] == ${position} }}"

  - set: {occupied_heating_setpoint: {type: number}}
    only_with: {reads: true}
    write:
      topic: ${base}/set
      payload: "{{ wanted }}"
      confirm:
        <<: *read
        query:
          <<: *query
          payload:
            read:
              cluster: hvacThermostat
              attributes: [occupiedHeatingSetpoint]
              state_property: "action_{{ nonce }}"
        # The bridge rounds to half a degree, and the device counts in hundredths.
        until: >-
          {{ (${answer}.occupiedHeatingSetpoint / 100 - wanted.occupied_heating_setpoint) | abs
             <= 0.25 }}

  - set: {lock: {type: choice, options: [LOCK, UNLOCK]}}
    write:
      topic: ${base}/set
      payload: {state: "{{ wanted.lock }}"}
      risky: "{{ wanted.lock == 'UNLOCK' }}"
      confirm:
        <<: *read
        query:
          <<: *query
          payload:
            read:
              {cluster: closuresDoorLock, attributes: [lockState], state_property: "action_{{ nonce }}"}
        until: "{{ ${answer}.lockState == (1 if wanted.lock == 'LOCK' else 2) }}"
        timeout: 20

  - set: {cover: {type: switch}}
    write:
      topic: ${base}/set
      payload: {state: "{{ 'OPEN' if wanted.cover else 'CLOSE' }}"}
      risky: "{{ wanted.cover }}"
      safe: false
      confirm:
        <<: *report
        until: "{{ value_json.state == ('OPEN' if wanted.cover else 'CLOSE') }}"
        timeout: 60

  # Any other attributes, but for those that step, move or feed: to repeat them is not harmless.
  - set:
      "state(_\\w+)?": {type: switch}
      "(?!feed$|lock$|cover$|on_time$|.*_(step|move)(_|$))\\w+": {type: absolute}
    several: true
    write:
      topic: ${base}/set
      payload: >-
        { {%- for key, value in wanted.items() -%}
        {{ key | to_json }}:{{ ((value | iif('ON', 'OFF')) if key is match('state(_|$)') else value) | to_json }}
        {{- ',' if not loop.last }}{%- endfor -%} }
      confirm:
        <<: *report
        # A colour is reported in other terms than it is set in, so only plain values are compared.
        until: >-
          {% set all = namespace(agree=true) %}
          {%- for key, value in wanted.items() if key != 'transition' and value is not mapping %}
          {%- set words = [value | lower, value | iif('on', 'off')] if value is boolean else [value | lower] %}
          {%- set all.agree = all.agree and (value_json[key] == value or value_json[key] | lower in words) %}
          {%- endfor %}{{ all.agree }}

  # The counter cannot be read, but any answer carries its cached value. Only the feeder itself
  # raises it, so a replay never confirms; and as it may lag, it never proves a feed lost.
  - do: {feed: {}}
    write:
      topic: ${base}/set
      payload: {feed: START}
      confirm:
        topic: ${base}
        availability: *availability
        query:
          topic: ${base}/set
          payload:
            read: {cluster: genBasic, attributes: [zclVersion], state_property: "action_{{ nonce }}"}
        witness: "{{ value_json.portions_per_day }}"
        until: "{{ witness > witness_before and value_json.feeding_source == 'remote' }}"
        timeout: 30

  - do: {toggle: {}}
    only_with: {reads: true}
    write: &toggle
      topic: ${base}/set
      payload: {"state{{ ${suffix} }}": TOGGLE}
      confirm:
        <<: *read
        witness: "{{ ${answer}.onOff }}"
        until: "{{ witness != witness_before }}"

  - do: {toggle: {}}
    write: {<<: *toggle, confirm: null}

  - do: {"\\w+": {}}
    several: true
    write:
      topic: ${base}/set
      payload: "{{ wanted }}"
