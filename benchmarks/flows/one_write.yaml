mode: parallel
max: 100000
sequence:
  - write:
      topic: home/lamp/set
      payload: {id: "{{ correlation_id }}"}
      confirm:
        topic: home/lamp/state
        until: "{{ value_json.last_id == correlation_id }}"
