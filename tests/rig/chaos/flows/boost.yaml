description: On for a time, with a device that has no timer of its own.
mode: restart
attention_timeout: 30
sequence:
  - write:
      topic: home/fan/set
      payload: {state: "ON", job: "{{ tag }}/spin"}
      effect: set
      confirm: {topic: home/fan/state, until: "{{ value == 'ON' }}", timeout: 3}
      for: "{{ 12 * pace }}"
      off:
        topic: home/fan/set
        payload: {state: "OFF", job: "{{ tag }}/rest"}
        confirm: {topic: home/fan/state, until: "{{ value == 'OFF' }}", timeout: 3}
