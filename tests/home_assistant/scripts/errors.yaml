a_failing_action_ends_the_script:
  sequence:
    - action: rig.fail
    - action: rig.record

continue_on_error_passes_a_failing_action:
  sequence:
    - {action: rig.fail, continue_on_error: true}
    - action: rig.record

continue_on_error_around_a_block:
  sequence:
    - continue_on_error: true
      sequence:
        - action: rig.fail
        - {action: rig.record, data: {at: inside}}
    - {action: rig.record, data: {at: after}}

continue_on_error_does_not_pass_an_unknown_action:
  sequence:
    - action: rig.record
    - {action: rig.no_such_action, continue_on_error: true}
    - action: rig.record

continue_on_error_does_not_pass_invalid_data:
  sequence:
    - action: rig.record
    - {action: input_number.set_value, entity_id: input_number.level, continue_on_error: true}
    - action: rig.record

continue_on_error_passes_a_value_out_of_range:
  sequence:
    - action: input_select.select_option
      entity_id: input_select.mode
      data: {option: nonsense}
      continue_on_error: true
    - action: rig.record

continue_on_error_passes_a_template_error_in_data:
  sequence:
    - {action: rig.record, data: {bad: "{{ 1 / 0 }}"}, continue_on_error: true}
    - {action: rig.record, data: {bad: "{{ states('sensor.nowhere') | float }}"}, continue_on_error: true}
    - {action: rig.record, data: {at: after}}

continue_on_error_does_not_pass_a_template_error_in_variables:
  sequence:
    - action: rig.record
    - {variables: {bad: "{{ missing.attribute }}"}, continue_on_error: true}
    - action: rig.record

a_template_error_in_data_ends_the_script:
  sequence:
    - action: rig.record
    - {action: rig.record, data: {bad: "{{ 'text' | int }}"}}
    - action: rig.record

an_event_fires_despite_its_template_error:
  sequence:
    - {event: rig_event, event_data: {good: 1, bad: "{{ 1 / 0 }}"}}
    - action: rig.record

a_failing_condition_is_false:
  sequence:
    - if: "{{ 1 / 0 > 1 }}"
      then: {action: rig.record, data: {took: then}}
      else: {action: rig.record, data: {took: else}}
    - choose:
        - conditions: [{condition: state, entity_id: light.nowhere, state: "on"}]
          sequence: {action: rig.record, data: {took: first}}
      default: {action: rig.record, data: {took: default}}
    - {condition: numeric_state, entity_id: input_select.mode, above: 1}
    - {action: rig.record, data: {reached: true}}

a_failing_condition_ends_a_loop:
  sequence:
    - repeat:
        sequence: {action: rig.record, data: {round: "{{ repeat.index }}"}}
        until: "{{ 1 / (2 - repeat.index) > 5 }}"
    - {action: rig.record, data: {at: after}}

stop_with_an_error:
  sequence:
    - action: rig.record
    - sequence: {stop: The tank is empty, error: true}
    - action: rig.record

a_failing_branch_lets_the_others_finish:
  sequence:
    - parallel:
        - action: rig.fail
        - sequence:
            - delay: 0.05
            - {action: rig.record, data: {branch: slow}}
    - {action: rig.record, data: {reached: true}}

for_each_needs_a_list:
  sequence:
    - action: rig.record
    - repeat:
        for_each: "{{ 'not a list' }}"
        sequence: {action: rig.record}
    - action: rig.record

a_delay_that_is_no_duration:
  sequence:
    - action: rig.record
    - delay: "{{ 'soon' }}"
    - action: rig.record

a_templated_action_that_is_no_action:
  sequence:
    - {action: "{{ 'nonsense' }}", continue_on_error: true}
    - action: rig.record
    - action: "{{ 'nonsense' }}"
    - action: rig.record

a_response_that_nobody_takes:
  sequence:
    - action: rig.record
    - {action: rig.echo, continue_on_error: true}
    - action: rig.record
