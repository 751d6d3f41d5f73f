sequence:
  - write:
      topic: home/heater/set
      payload: "OFF"
      effect: set
      confirm: {topic: home/heater/state, until: "{{ value == 'OFF' }}", timeout: 1}
    continue_on_error: true
