description: Each start replaces the last, whose `finally` switches the heater off.
mode: restart
attention_timeout: 30
sequence:
  - write:
      topic: "home/heater/set"
      payload: {state: "ON", job: "{{ tag }}/heat"}
      effect: set
      confirm:
        topic: "home/heater/state"
        availability: "home/heater/status"
        query: {topic: "home/heater/get"}
        until: "{{ value == 'ON' }}"
        timeout: 3
  - delay: "{{ 15 * pace }}"
finally:
  - write:
      topic: "home/heater/set"
      payload: {state: "OFF", job: "{{ tag }}/cool"}
      effect: set
      confirm:
        topic: "home/heater/state"
        availability: "home/heater/status"
        query: {topic: "home/heater/get"}
        until: "{{ value == 'OFF' }}"
        timeout: 3
