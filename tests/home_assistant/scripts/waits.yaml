wait_template_that_already_holds:
  sequence:
    - wait_template: "{{ is_state('input_boolean.lamp', 'off') }}"
      timeout: 30
    - {action: rig.record, data: {wait: "{{ wait }}"}}

wait_template_times_out:
  sequence:
    - wait_template: "{{ is_state('input_boolean.lamp', 'on') }}"
      timeout: {milliseconds: 20}
    - {action: rig.record, data: {wait: "{{ wait }}"}}

wait_template_with_no_time_at_all:
  sequence:
    - {wait_template: "{{ false }}", timeout: 0}
    - {action: rig.record, data: {wait: "{{ wait }}"}}

timeout_ends_the_script:
  sequence:
    - action: rig.record
    - wait_template: "{{ false }}"
      timeout: 0.02
      continue_on_timeout: false
    - {action: rig.record, data: {reached: true}}

timeout_with_continue_on_error:
  sequence:
    - action: rig.record
    - wait_template: "{{ false }}"
      timeout: 0.02
      continue_on_timeout: false
      continue_on_error: true
    - {action: rig.record, data: {reached: true}}

wait_template_reads_variables:
  sequence:
    - variables: {goal: 42}
    - parallel:
        - sequence:
            - wait_template: "{{ states('input_number.level') | int == goal }}"
            - {action: rig.record, data: {wait: "{{ wait }}"}}
        - sequence:
            - {action: input_number.set_value, entity_id: input_number.level, data: {value: 41}}
            - {action: input_number.set_value, entity_id: input_number.level, data: {value: 42}}

wait_for_a_state:
  sequence:
    - parallel:
        - sequence:
            - wait_for_trigger:
                - {trigger: event, event_type: never}
                - {platform: state, entity_id: input_select.mode, from: home, to: away, id: left}
            - action: rig.record
              data:
                id: "{{ wait.trigger.id }}"
                idx: "{{ wait.trigger.idx }}"
                change: "{{ wait.trigger.from_state.state }} to {{ wait.trigger.to_state.state }}"
                name: "{{ wait.trigger.to_state.name }}"
                in_order: "{{ wait.trigger.to_state.last_changed > wait.trigger.from_state.last_changed }}"
                recent: "{{ now() - wait.trigger.to_state.last_changed < timedelta(minutes=5) }}"
                remaining: "{{ wait.remaining }}"
        - sequence:
            - delay: 0.1
            - {action: input_select.select_option, entity_id: input_select.mode, data: {option: away}}

wait_for_a_held_state:
  sequence:
    - action: switch.turn_off
      entity_id: THE_SWITCH
    - parallel:
        - sequence:
            - wait_for_trigger:
                - {trigger: numeric_state, entity_id: input_number.level, above: 5, for: {milliseconds: 50}}
            - action: rig.record
              data: {held: "{{ wait.trigger.for.total_seconds() }}", above: "{{ wait.trigger.above }}"}
        - sequence:
            - delay: 0.1
            - {action: input_number.set_value, entity_id: input_number.level, data: {value: 6}}

wait_for_a_device_to_answer:
  sequence:
    - parallel:
        - sequence:
            - wait_for_trigger:
                - {trigger: device, device_id: THE_DEVICE, domain: switch, entity_id: THE_REGISTRY_ID, type: turned_on}
            - action: rig.record
              data: {platform: "{{ wait.trigger.platform }}", entity: "{{ wait.trigger.entity_id }}"}
        - sequence:
            - delay: 0.1
            - {action: switch.turn_on, entity_id: THE_SWITCH}

wait_for_an_event:
  sequence:
    - variables: {answer: YES_42}
    - parallel:
        - sequence:
            - wait_for_trigger:
                trigger: event
                event_type: rig_event
                event_data: {action: "{{ answer }}"}
            - {action: rig.record, data: {heard: "{{ wait.trigger.event.data }}"}}
        - sequence:
            - delay: 0.1
            - {event: rig_event, event_data: {action: NO_42}}
            - {event: rig_event, event_data: {action: YES_42, by: Anna}}

a_triggers_variables_outlive_the_wait:
  sequence:
    - parallel:
        - sequence:
            - wait_for_trigger:
                - trigger: event
                  event_type: rig_event
                  variables: {visitor: "{{ trigger.event.data.name }}"}
            - {action: rig.record, data: {visitor: "{{ visitor }}"}}
        - sequence:
            - delay: 0.1
            - {event: rig_event, event_data: {name: Anna}}

a_change_before_the_wait_does_not_count:
  sequence:
    - {action: input_boolean.turn_on, entity_id: input_boolean.lamp}
    - wait_for_trigger: [{trigger: state, entity_id: input_boolean.lamp, to: "on"}]
      timeout: 0.1
    - {action: rig.record, data: {wait: "{{ wait }}"}}

wait_is_private_to_a_branch:
  sequence:
    - wait_template: "{{ true }}"
    - parallel:
        - sequence:
            - {wait_template: "{{ false }}", timeout: 0.01}
            - {action: rig.record, data: {inside: "{{ wait.completed }}"}}
    - {action: rig.record, data: {outside: "{{ wait.completed }}"}}

wait_is_seen_after_its_block:
  sequence:
    - if: "{{ true }}"
      then: {wait_template: "{{ false }}", timeout: 0.01}
    - {action: rig.record, data: {completed: "{{ wait.completed }}"}}
