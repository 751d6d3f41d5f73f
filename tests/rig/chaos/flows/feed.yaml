description: An approval, then a one-shot write with a reliable witness.
mode: parallel
max: 100
sequence:
  - approval: {message: feed, timeout: 60}
  - write:
      topic: home/feeder/set
      payload: {feed: 1, id: "{{ correlation_id }}", job: "{{ tag }}/feed"}
      effect: once
      confirm:
        topic: home/feeder/state
        availability: home/feeder/status
        query: {topic: home/feeder/get}
        witness: "{{ value_json.last_id }}"
        witness_reliable: true
        until: "{{ witness == correlation_id }}"
        timeout: 3
    response_variable: feed
  - variables: {result: {tag: "{{ tag }}", feed: "{{ feed.status }}"}}
  - {stop: Done., response_variable: result}
