description: Is edited while its runs wait in the queue.
mode: queued
max: 100
sequence:
  - delay: "{{ 4 * pace }}"
  - write:
      topic: home/feeder/set
      payload: {feed: 1, id: "{{ correlation_id }}", job: "{{ tag }}/dose_a"}
      effect: once
      confirm:
        topic: home/feeder/state
        availability: home/feeder/status
        query: {topic: home/feeder/get}
        witness: "{{ value_json.last_id }}"
        witness_reliable: true
        until: "{{ witness == correlation_id }}"
        timeout: 3
    response_variable: dose_a
