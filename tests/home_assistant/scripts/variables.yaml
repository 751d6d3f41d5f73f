script_variables_build_on_each_other:
  variables:
    base: 10
    double: "{{ base * 2 }}"
    mode: "{{ states('input_select.mode') }}"
  sequence:
    - {action: rig.record, data: {all: "{{ [base, double, mode] }}"}}

input_wins_over_script_variables:
  variables:
    guest: nobody
    greeting: "Hello {{ guest }}"
  sequence:
    - {action: rig.record, data: {greeting: "{{ greeting }}"}}

input_is_never_a_template:
  sequence:
    - action: rig.record
      data: {local: "{{ tricky }}", remote: "{{ tricky ~ states('input_select.mode') }}"}

a_variables_step_sees_its_own_earlier_names:
  sequence:
    - variables: {a: 1, b: "{{ a + 1 }}"}
    - variables: {a: "{{ b * 10 }}", c: "{{ a + 1 }}"}
    - {action: rig.record, data: {all: "{{ [a, b, c] }}"}}

a_block_updates_an_outer_variable:
  sequence:
    - variables: {total: 0}
    - repeat:
        for_each: [3, 4, 5]
        sequence:
          - if: "{{ repeat.item is odd }}"
            then: {variables: {total: "{{ total + repeat.item }}"}}
    - {action: rig.record, data: {total: "{{ total }}"}}

a_new_variable_outlives_its_block:
  sequence:
    - choose:
        - conditions: "{{ true }}"
          sequence: {variables: {made: inside}}
    - {action: rig.record, data: {made: "{{ made }}"}}

repeat_is_gone_after_the_loop:
  sequence:
    - repeat: {count: 1, sequence: {action: rig.record}}
    - {action: rig.record, data: {defined: "{{ repeat is defined }}"}}

branches_share_variables:
  sequence:
    - variables: {seen: []}
    - parallel:
        - variables: {seen: "{{ seen + ['first'] }}"}
        - sequence:
            - delay: 0.01
            - variables: {seen: "{{ seen + ['second'] }}", fresh: 1}
    - {action: rig.record, data: {seen: "{{ seen }}", fresh: "{{ fresh }}"}}

a_response_outlives_its_block:
  sequence:
    - sequence:
        - {action: rig.echo, data: {n: 1}, response_variable: reply}
    - {action: rig.record, data: {reply: "{{ reply }}"}}

a_variable_is_read_once:
  sequence:
    - variables: {before: "{{ states('input_boolean.lamp') }}"}
    - {action: input_boolean.turn_on, entity_id: input_boolean.lamp}
    - {action: rig.record, data: {before: "{{ before }}", now: "{{ states('input_boolean.lamp') }}"}}

this_and_context:
  sequence:
    - action: rig.record
      data: {this: "{{ this.entity_id }}", has_context: "{{ context.id | string | length > 10 }}"}

results_are_numbers:
  sequence:
    - action: rig.record
      data:
        whole: "{{ '42' }}"
        fraction: "{{ 1 / 4 }}"
        negative: "{{ -3 }}"
        padded: "{{ '007' }}"
        exponent: "{{ '1e3' }}"
        signed: "{{ '+5' }}"
        trailing: "{{ '1.50' }}"
        spaced: "  {{ 8 }}  "

results_are_other_things:
  sequence:
    - action: rig.record
      data:
        yes_: "{{ 1 < 2 }}"
        word: "{{ 'true' }}"
        nothing: "{{ none }}"
        empty: "{{ missing }}"
        list: "{{ [1, 'two', none] }}"
        tuple: "{{ (1, 2) }}"
        mapping: "{{ {'a': {'b': 1.5} } }}"
        json: "{{ {'a': 1} | to_json }}"
        quoted: "{{ \"'text'\" }}"
        time: "{{ '07:30' }}"

results_from_home_assistant:
  sequence:
    - action: rig.record
      data:
        number: "{{ states('input_number.level') }}"
        text: "{{ states('input_select.mode') }}"
        list: "{{ state_attr('input_select.mode', 'options') }}"
        nothing: "{{ state_attr('input_select.mode', 'missing') }}"
        unknown: "{{ states('sensor.nowhere') }}"
        padded: "0{{ states('counter.visits') }}7"
        area: "{{ area_entities('study') }}"
        expanded: "{{ expand('input_boolean.lamp') | map(attribute='state') | list }}"

templates_in_keys_and_lists:
  sequence:
    - action: rig.record
      data:
        nested:
          "{{ 'made' ~ '_up' }}": ["{{ 1 + 1 }}", {inner: "{{ 'x' * 3 }}"}, plain]

statements_and_whitespace:
  sequence:
    - action: rig.record
      data:
        folded: >
          {% set found = namespace(rooms=[]) %}
          {% for room in ['hall', 'study'] if room != 'hall' %}
            {% set found.rooms = found.rooms + [room | title] %}
          {% endfor %}
          {{ found.rooms }}
        lines: |
          First {{ 1 }}
          Second {{ states('input_select.mode') }}
