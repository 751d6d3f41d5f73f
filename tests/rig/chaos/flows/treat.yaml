description: Two one-shot writes through a bridge, whose answers may come from its cache.
mode: parallel
max: 100
sequence:
  - write:
      topic: home/bridge/set
      payload: {feed: 1, id: "{{ correlation_id }}", job: "{{ tag }}/first"}
      effect: once
      confirm:
        topic: home/bridge/state
        availability: home/bridge/status
        query: {topic: home/bridge/get}
        witness: "{{ value_json.last_id }}"
        witness_reliable: false
        until: "{{ witness == correlation_id }}"
        timeout: 3
    response_variable: first
  - write:
      topic: home/bridge/set
      payload: {feed: 1, id: "{{ correlation_id }}", job: "{{ tag }}/second"}
      effect: once
      confirm:
        topic: home/bridge/state
        availability: home/bridge/status
        query: {topic: home/bridge/get}
        witness: "{{ value_json.last_id }}"
        witness_reliable: false
        until: "{{ witness == correlation_id }}"
        timeout: 3
    response_variable: second
  - variables: {result: {tag: "{{ tag }}", first: "{{ first.status }}", second: "{{ second.status }}"}}
  - {stop: Done., response_variable: result}
