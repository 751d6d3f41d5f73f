description: May be held while its valve is open.
mode: parallel
max: 100
attention_timeout: 30
sequence:
  - write:
      topic: "home/{{ valve }}/set"
      payload: {state: "ON", job: "{{ tag }}/open_valve"}
      effect: set
      confirm:
        topic: "home/{{ valve }}/state"
        availability: "home/{{ valve }}/status"
        query: {topic: "home/{{ valve }}/get"}
        until: "{{ value == 'ON' }}"
        timeout: 3
  - write: {topic: home/gate/set, payload: {feed: 1, job: "{{ tag }}/fertilise"}}
  - delay: "{{ 10 * pace }}"
  - write:
      topic: "home/{{ valve }}/set"
      payload: {state: "OFF", job: "{{ tag }}/close_valve"}
      effect: set
      confirm:
        topic: "home/{{ valve }}/state"
        availability: "home/{{ valve }}/status"
        query: {topic: "home/{{ valve }}/get"}
        until: "{{ value == 'OFF' }}"
        timeout: 3
