blueprint:
  name: Start a Ripresa flow
  description: >-
    Starts a flow with input and an idempotency key, and can wait for its result. The response has
    `ok`, `run_id`, `duplicate`, `status`, `result` and `error`.
  domain: script
  homeassistant:
    min_version: 2025.4.0
  input:
    flow:
      name: Flow
      description: The name of its file, without `.yaml`.
      selector:
        text:
    wait_for_result:
      name: Wait for the result
      default: false
      selector:
        boolean:
    timeout:
      name: Longest wait for the result
      description: The run goes on when this script stops waiting.
      default: {minutes: 10}
      selector:
        duration:
    prefix:
      name: Prefix
      description: Ripresa's `prefix` setting.
      default: ripresa
      selector:
        text:

mode: parallel
max: 100

fields:
  input:
    name: Input
    description: Values for the flow's fields.
    example: "portions: 2"
    selector:
      object:
  key:
    name: Key
    description: A key that was used before starts nothing, and gives the run that used it.
    example: breakfast-2027-01-04
    selector:
      text:

# A caller's variables win over these, so each has a name that no caller means anything else by.
variables:
  ripresa_flow: !input flow
  ripresa_waits: !input wait_for_result
  ripresa_prefix: !input prefix

sequence:
  - variables:
      # Calls from one automation share their context.
      request: "ha-{{ context.id }}-{{ utcnow().strftime('%s%f') }}-{{ range(99999) | random }}"
      reply: null
      run: null

  # Replies are not retained, so the wait must begin before the command leaves. If the reply is
  # missed all the same, `command_id` makes asking again harmless.
  - alias: Start the flow
    repeat:
      while: "{{ reply is none and repeat.index <= 3 }}"
      sequence:
        - parallel:
            - sequence:
                - wait_for_trigger:
                    - trigger: mqtt
                      topic: "{{ ripresa_prefix }}/reply/{{ request }}"
                  timeout: 5
                - variables:
                    reply: "{{ wait.trigger.payload_json if wait.trigger else none }}"
            - sequence:
                - delay: {milliseconds: 300}
                - action: mqtt.publish
                  data:
                    topic: "{{ ripresa_prefix }}/cmd/dispatch"
                    qos: 1
                    payload: >-
                      {{ {
                        'flow': ripresa_flow | string,
                        'input': input | default(none) or {},
                        'idempotency_key': key | string if key | default(none) not in (none, '') else none,
                        'request_id': request,
                        'command_id': request,
                        'sent_at': utcnow().isoformat(),
                      } | to_json }}

  # The state topic of a run that ended long ago is gone, so its state is also asked for.
  - alias: Wait for the run to end
    if: "{{ ripresa_waits and reply is not none and reply.ok }}"
    then:
      - parallel:
          - sequence:
              - wait_for_trigger:
                  - trigger: mqtt
                    topic: "{{ ripresa_prefix }}/runs/{{ reply.run_id }}/state"
                    value_template: &has_ended >-
                      {% set state = value_json | default({}) %}
                      {% set status = state.get('run', state).get('status') %}
                      {{ 'ended' if status in ('completed', 'failed', 'cancelled') else 'not yet' }}
                    payload: ended
                  - trigger: mqtt
                    topic: "{{ ripresa_prefix }}/reply/{{ request }}-status"
                    value_template: *has_ended
                    payload: ended
                timeout: !input timeout
              - variables:
                  run: >-
                    {% set state = wait.trigger.payload_json if wait.trigger else {
                      'status': none,
                      'result': none,
                      'error': {'code': 'timeout', 'message': 'The run has not ended yet.'},
                    } %}
                    {{ state.get('run', state) }}
          - sequence:
              - delay: {milliseconds: 300}
              - action: mqtt.publish
                data:
                  topic: "{{ ripresa_prefix }}/cmd/status"
                  qos: 1
                  payload: >-
                    {{ {'run_id': reply.run_id, 'request_id': request ~ '-status'} | to_json }}

  - variables:
      response: >-
        {% set silence = 'Ripresa did not answer. The start waits in the broker until it is back.' %}
        {% set reply = reply or {'ok': false, 'error': {'code': 'no_answer', 'message': silence}} %}
        {% set run = run or {} %}
        {{ {
          'ok': reply.ok and (not run or run.status == 'completed'),
          'run_id': reply.get('run_id'),
          'duplicate': reply.get('duplicate', false),
          'status': run.get('status'),
          'result': run.get('result'),
          'error': reply.get('error') or run.get('error'),
        } }}

  # A caller that takes no response would otherwise never hear of it.
  - if: "{{ response.error is not none }}"
    then:
      - action: system_log.write
        data:
          level: warning
          logger: blueprints.ripresa
          message: "Flow {{ ripresa_flow }}: {{ response.error.message }}"

  - stop: Done
    response_variable: response
