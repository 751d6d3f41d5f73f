# For home-made devices that remember the IDs they have acted on. docs/devices.md has the protocol.
name: {type: path}
define:
  base: "{{ given.name }}/ripresa"

writes:
  - set: {"\\w+": {type: setting}}
    write:
      topic: &command ${base}/set
      target: &target "{{ given.name }} {{ given.attribute }}"
      payload: &payload {id: "{{ correlation_id }}", set: "{{ wanted }}"}
      confirm: &confirm
        topic: ${base}/state
        availability: "{{ given.name }}/status"
        query: {topic: "${base}/get"}
        refused: "{{ value_json.refused == correlation_id }}"
        until: "{{ value_json.state[given.attribute] == wanted[given.attribute] }}"
    timed:
      payload: {<<: *payload, for_s: "{{ ${seconds} }}"}

  - do: {"\\w+": {}}
    write:
      topic: *command
      target: *target
      payload: {id: "{{ correlation_id }}", do: "{{ wanted }}"}
      effect: deduplicated
      # Harmless to repeat is not harmless to do hours late.
      risky: true
      confirm:
        <<: *confirm
        until: "{{ correlation_id in value_json.done }}"
