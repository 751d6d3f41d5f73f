description: Its device's retained state may be stale, and cannot be asked for.
mode: parallel
max: 100
sequence:
  - write:
      topic: home/lamp/set
      payload: {state: "ON", job: "{{ tag }}/light"}
      effect: set
      confirm: {topic: home/lamp/state, until: "{{ value == 'ON' }}", timeout: 3}
    response_variable: light
  - variables: {result: {tag: "{{ tag }}", light: "{{ light.status }}"}}
  - {stop: Done., response_variable: result}
