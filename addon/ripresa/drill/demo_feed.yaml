alias: Feed the cat
version: feeder.v1
fields:
  portions: {default: 1, selector: {number: {min: 1, max: 3}}}
budget: {max_transitions: 20, max_cost_units: 10}
sequence:
  - approval: {message: "Feed {{ portions }} portions?", timeout: {minutes: 30}}
  - id: feed
    write:
      topic: home/feeder/set
      payload: {feed: "{{ portions }}", id: "{{ correlation_id }}"}
      effect: once
      confirm:
        topic: home/feeder/state
        query: {topic: home/feeder/get, payload: ""}
        witness: "{{ value_json.last_id }}"
        witness_reliable: true
        until: "{{ value_json.last_id == correlation_id }}"
        timeout: 10
