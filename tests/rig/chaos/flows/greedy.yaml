description: Wants more readings than its budget pays for. A repeated reading costs again.
mode: parallel
max: 100
budget: {max_cost_units: 3}
sequence:
  - repeat:
      count: 6
      sequence:
        - write:
            topic: home/meter/set
            payload: {feed: 1, id: "{{ correlation_id }}", job: "{{ tag }}/read_{{ repeat.index }}"}
            effect: read
            confirm:
              topic: home/meter/state
              until: "{{ value_json.last_id == correlation_id }}"
              timeout: 3
