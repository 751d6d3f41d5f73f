description: A one-shot write that nothing confirms, and that must not come late.
mode: parallel
max: 100
late_after: 60
sequence:
  - delay: "{{ 20 * pace }}"
  - write: {topic: home/gate/set, payload: {feed: 1, job: "{{ tag }}/open"}}
