# Gen2 and later, by RPC. The answer to Switch.Set tells the state before the call, so the write is
# confirmed by a Switch.GetStatus that carries our nonce.
name: {type: path}
options:
  relay: {type: integer, min: 0, default: 0}
define:
  source: "ripresa-rpc/{{ given.name }}"
  answers_query: "value_json.id == nonce and 'result' in value_json"

writes:
  - set: {"(on|output|power)(?P<relay>\\d+)?": {type: switch}}
    write:
      topic: &rpc "{{ given.name }}/rpc"
      target: &target "{{ given.name }} switch {{ given.relay }}"
      payload: &set
        id: "{{ correlation_id }}"
        src: ${source}
        method: Switch.Set
        params: {id: "{{ given.relay }}", "on": "{{ wanted[given.attribute] }}"}
      confirm: &confirm
        topic: ${source}/rpc
        availability: "{{ given.name }}/online"
        query:
          topic: *rpc
          payload:
            id: "{{ nonce }}"
            src: ${source}
            method: Switch.GetStatus
            params: {id: "{{ given.relay }}"}
          after: 0.2
        refused: "{{ value_json.id == correlation_id and 'error' in value_json }}"
        when: "{{ ${answers_query} }}"
        until: "{{ value_json.result.output == wanted[given.attribute] }}"
    # `toggle_after` flips either way, so only an "on" ever carries it.
    timed:
      payload:
        <<: *set
        params: {id: "{{ given.relay }}", "on": true, toggle_after: "{{ ${seconds} }}"}

  - do: {"toggle(?P<relay>\\d+)?": {}}
    write:
      topic: *rpc
      target: *target
      payload: {<<: *set, method: Switch.Toggle, params: {id: "{{ given.relay }}"}}
      confirm:
        <<: *confirm
        when: "{{ value_json.id in [nonce, correlation_id] and 'result' in value_json }}"
        witness: "{{ value_json.result.output if value_json.id == nonce else not value_json.result.was_on }}"
        until: "{{ value_json.id == correlation_id or witness != witness_before }}"
