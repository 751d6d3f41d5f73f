description: Each of two writes has an approval of its own, and only Anna may give the second.
mode: parallel
max: 100
sequence:
  - approval: {message: outer, timeout: 60}
  - write:
      topic: home/vault/set
      payload: {feed: 1, id: "{{ correlation_id }}", job: "{{ tag }}/outer"}
      effect: deduplicated
      confirm:
        topic: home/vault/state
        availability: home/vault/status
        query: {topic: home/vault/get}
        witness: "{{ value_json.last_id }}"
        witness_reliable: false
        until: "{{ witness == correlation_id }}"
        timeout: 3
    response_variable: outer
  - approval: {message: inner, timeout: 60, approvers: [Anna]}
  - write:
      topic: home/vault/set
      payload: {feed: 1, id: "{{ correlation_id }}", job: "{{ tag }}/inner"}
      effect: deduplicated
      confirm:
        topic: home/vault/state
        availability: home/vault/status
        query: {topic: home/vault/get}
        witness: "{{ value_json.last_id }}"
        witness_reliable: false
        until: "{{ witness == correlation_id }}"
        timeout: 3
    response_variable: inner
  - variables: {result: {tag: "{{ tag }}", outer: "{{ outer.status }}", inner: "{{ inner.status }}"}}
  - {stop: Done., response_variable: result}
