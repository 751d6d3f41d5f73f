if_then_else:
  sequence:
    - if: "{{ 2 > 1 }}"
      then: {action: rig.record, data: {took: then}}
      else: {action: rig.record, data: {took: else}}
    - if: [{condition: state, entity_id: input_boolean.lamp, state: "on"}]
      then: {action: rig.record, data: {took: then}}
      else: {action: rig.record, data: {took: else}}

choose_takes_the_first_match:
  sequence:
    - choose:
        - conditions: "{{ false }}"
          sequence: {action: rig.record, data: {option: 0}}
        - conditions: [{condition: state, entity_id: input_select.mode, state: [home, away]}]
          sequence: {action: rig.record, data: {option: 1}}
        - conditions: []
          sequence: {action: rig.record, data: {option: 2}}

choose_default:
  sequence:
    - choose:
        conditions: [{condition: numeric_state, entity_id: input_number.level, above: 50}]
        sequence: {action: rig.record, data: {option: high}}
      default: {action: rig.record, data: {option: default}}

condition_ends_the_script:
  sequence:
    - action: rig.record
    - {condition: state, entity_id: input_boolean.guest, state: "on"}
    - {action: rig.record, data: {reached: true}}

condition_ends_only_its_sequence:
  sequence:
    - sequence:
        - {action: rig.record, data: {at: inside}}
        - condition: "{{ false }}"
        - {action: rig.record, data: {at: skipped}}
    - if: "{{ true }}"
      then:
        - {condition: template, value_template: "{{ false }}"}
        - {action: rig.record, data: {at: skipped}}
    - {action: rig.record, data: {at: after}}

condition_skips_one_round:
  sequence:
    - repeat:
        count: 4
        sequence:
          - condition: "{{ repeat.index is even }}"
          - {action: rig.record, data: {round: "{{ repeat.index }}"}}

condition_shorthands:
  sequence:
    - and:
        - "{{ true }}"
        - or:
            - {condition: state, entity_id: input_boolean.lamp, state: "on"}
            - not: [{condition: state, entity_id: input_boolean.fan, state: "on"}]
    - {action: rig.record, data: {passed: 1}}
    - not: ["{{ false }}", "{{ true }}"]
    - {action: rig.record, data: {passed: 2}}

conditions_of_the_home:
  sequence:
    - {condition: time, weekday: [mon, tue, wed, thu, fri, sat, sun]}
    - {condition: device, device_id: THE_DEVICE, domain: switch, entity_id: THE_REGISTRY_ID, type: is_off}
    - condition: numeric_state
      entity_id: input_number.level
      value_template: "{{ state.state | float + 10 }}"
      above: 5
    - {condition: state, entity_id: [input_boolean.lamp, input_boolean.fan], match: any, state: "off"}
    - {action: rig.record, data: {passed: 1}}
    - {condition: state, entity_id: input_boolean.lamp, state: "off", for: {days: 2}}
    - {action: rig.record, data: {passed: 2}}

only_true_is_true:
  sequence:
    - repeat:
        for_each: ["true", "True", "on", "yes", "1", ""]
        sequence:
          - condition: "{{ repeat.item }}"
          - {action: rig.record, data: {held: "is {{ repeat.item }}"}}

disabled_steps_and_conditions:
  sequence:
    - {action: rig.record, data: {step: 1}, enabled: false}
    - {action: rig.record, data: {step: 2}, enabled: "{{ 1 == 1 }}"}
    - {action: rig.record, data: {step: 3}, enabled: "{{ is_state('input_boolean.lamp', 'on') }}"}
    - {condition: "{{ false }}", enabled: false}
    - if: [{condition: state, entity_id: input_boolean.lamp, state: "on", enabled: false}]
      then: {action: rig.record, data: {step: 4}}

repeat_count:
  sequence:
    - repeat:
        count: "{{ '3' }}"
        sequence: {action: rig.record, data: {repeat: "{{ repeat }}"}}
    - repeat:
        count: 0
        sequence: {action: rig.record}

repeat_for_each:
  sequence:
    - repeat:
        for_each: [{room: hall, level: "{{ 5 * 2 }}"}, plain, 3]
        sequence: {action: rig.record, data: {repeat: "{{ repeat }}"}}

repeat_while:
  sequence:
    - repeat:
        while: [{condition: numeric_state, entity_id: counter.visits, below: 2}]
        sequence:
          - {action: counter.increment, target: {entity_id: counter.visits}}
          - {action: rig.record, data: {repeat: "{{ repeat }}"}}

repeat_until_runs_at_least_once:
  sequence:
    - repeat:
        sequence: {action: rig.record, data: {round: "{{ repeat.index }}"}}
        until: "{{ true }}"
    - repeat:
        sequence: {action: rig.record, data: {round: "{{ repeat.index }}"}}
        until: "{{ repeat.index == 3 }}"

nested_repeats:
  sequence:
    - repeat:
        for_each: [a, b]
        sequence:
          - variables: {outer: "{{ repeat.item }}"}
          - repeat:
              count: 2
              sequence: {action: rig.record, data: {at: "{{ outer }}{{ repeat.index }}"}}
          - {action: rig.record, data: {back: "{{ repeat.item }}"}}

stop_ends_everything:
  sequence:
    - repeat:
        count: 5
        sequence:
          - {action: rig.record, data: {round: "{{ repeat.index }}"}}
          - if: "{{ repeat.index == 2 }}"
            then: {stop: Enough}
    - {action: rig.record, data: {reached: true}}

stop_with_a_response:
  sequence:
    - variables: {reply: {total: "{{ 6 * 7 }}", parts: [1, two]}}
    - {stop: Done, response_variable: reply}

parallel_joins:
  sequence:
    - parallel:
        - sequence:
            - wait_template: "{{ is_state('input_boolean.lamp', 'on') }}"
            - {action: rig.record, data: {branch: waiting}}
        - sequence:
            - {action: rig.record, data: {branch: switching}}
            - {action: input_boolean.turn_on, target: {entity_id: input_boolean.lamp}}
    - {action: rig.record, data: {branch: joined}}

parallel_starts_in_order:
  sequence:
    - parallel:
        - {action: rig.record, data: {branch: 1}}
        - {action: rig.record, data: {branch: 2}}
        - {action: rig.record, data: {branch: 3}}

stop_in_a_branch_lets_the_others_finish:
  sequence:
    - parallel:
        - stop: Early
        - sequence:
            - delay: {milliseconds: 20}
            - {action: rig.record, data: {branch: slow}}
    - {action: rig.record, data: {reached: true}}

delays_in_every_form:
  sequence:
    - delay: 0
    - delay: 0.01
    - delay: "00:00:00.01"
    - delay: {milliseconds: "{{ 5 * 2 }}"}
    - delay: "{{ states('input_number.level') }}"
    - action: rig.record
