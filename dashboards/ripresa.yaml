# A dashboard that works as it is, whatever your flows are called. See docs/dashboard.md.
#
# Each card escapes what flows and devices wrote, so that none of it is taken for Markdown or HTML.
views:
  - title: Ripresa
    path: ripresa
    icon: mdi:restart
    type: sections
    max_columns: 2
    sections:
      - type: grid
        cards:
          - type: heading
            heading: Waiting for you
            icon: mdi:account-question
          - type: tile
            entity: sensor.ripresa_approvals
            name: Approvals
          - type: tile
            entity: sensor.ripresa_attention
            name: Holds
            color: orange
          - type: markdown
            content: |
              {% macro text(value) %}{{ value | regex_replace('\\s+', ' ') | regex_replace('([!-/:-@[-`{-~])', '\\\\\\1') }}{% endmacro %}
              {% set button = 'button.ripresa_approve' %}
              {% if state_attr(button, 'approval_id') %}
              ### {{ text(state_attr(button, 'message')) }}
              {{ text(state_attr(button, 'flow')) }} · expires {{ as_timestamp(state_attr(button, 'until')) | timestamp_custom('%a %H:%M') }}
              {% else %}
              Nothing to approve from here.
              {% endif %}
          - type: tile
            entity: button.ripresa_approve
            name: Approve
            color: green
            hide_state: true
            tap_action: &approve
              action: perform-action
              perform_action: button.press
              target: {entity_id: button.ripresa_approve}
            icon_tap_action: *approve
          - type: tile
            entity: button.ripresa_deny
            name: Deny
            color: red
            hide_state: true
            tap_action: &deny
              action: perform-action
              perform_action: button.press
              target: {entity_id: button.ripresa_deny}
            icon_tap_action: *deny
          - type: markdown
            show_empty: false
            content: |
              {% macro text(value) %}{{ value | regex_replace('\\s+', ' ') | regex_replace('([!-/:-@[-`{-~])', '\\\\\\1') }}{% endmacro %}
              {% set offered = state_attr('button.ripresa_approve', 'approval_id') %}
              {% for one in state_attr('sensor.ripresa_approvals', 'pending') or [] if one.approval_id != offered %}
              <ha-icon icon="mdi:account-question"></ha-icon> **{{ text(one.flow) }}**: {{ text(one.message) }}
              {% endfor %}
              {% for one in state_attr('sensor.ripresa_attention', 'held') or [] %}
              <ha-icon icon="mdi:hand-back-right"></ha-icon> **{{ text(one.flow) }}**: {{ text(one.message) }}
              {% endfor %}

          - type: heading
            heading: Health
            icon: mdi:heart-pulse
          - type: tile
            entity: binary_sensor.ripresa_problem
            name: Engine
          - type: tile
            entity: sensor.ripresa_active_runs
            name: Active runs
          - type: tile
            entity: sensor.ripresa_cost_today
            name: Cost today
          - type: tile
            entity: sensor.ripresa_tokens_today
            name: Tokens today
          - type: markdown
            show_empty: false
            content: |
              {% macro text(value) %}{{ value | regex_replace('\\s+', ' ') | regex_replace('([!-/:-@[-`{-~])', '\\\\\\1') }}{% endmacro %}
              {% for problem in state_attr('binary_sensor.ripresa_problem', 'problems') or [] %}
              - {{ text(problem) }}
              {%- endfor %}

      - type: grid
        cards:
          - type: heading
            heading: Active runs
            icon: mdi:run
          - type: markdown
            content: |
              {% macro text(value) %}{{ value | regex_replace('\\s+', ' ') | regex_replace('([!-/:-@[-`{-~])', '\\\\\\1') }}{% endmacro %}
              {% for run in state_attr('sensor.ripresa_active_runs', 'runs') or [] %}
              - **{{ text(run.flow) }}**: {{ run.status | replace('_', ' ') }}
              {%- if run.waiting_for %} ({{ run.waiting_for }}){% endif %}
              {%- if run.until %} until {{ as_timestamp(run.until, 0) | timestamp_custom('%a %H:%M', default='') }}{% endif %}
              {%- else %}
              {{ 'No run is active.' if has_value('sensor.ripresa_active_runs') else 'Ripresa is not running.' }}
              {% endfor %}

          - type: heading
            heading: Flows
            icon: mdi:script-text-play
          - type: markdown
            content: |
              {% macro text(value) %}{{ value | regex_replace('\\s+', ' ') | regex_replace('([!-/:-@[-`{-~])', '\\\\\\1') }}{% endmacro %}
              {% set engine = device_id('sensor.ripresa_active_runs') %}
              {% set sensors = integration_entities('mqtt') | select('match', 'sensor') | sort %}
              {% for sensor in sensors if device_attr(sensor, 'via_device_id') == engine and state_attr(sensor, 'flow') %}
              {%- set next = state_attr(sensor, 'next_run_at') %}
              - [{{ text(device_attr(sensor, 'name_by_user') or device_attr(sensor, 'name')) }}](/config/devices/device/{{ device_id(sensor) }}): {{ states(sensor) | replace('_', ' ') }}
              {%- if next %}, next on {{ as_timestamp(next) | timestamp_custom('%a %d %b %H:%M') }}{% endif %}
              {%- else %}
              No flow to show.
              {% endfor %}
