description: Parallel one-shot writes whose only witness is a counter that they share.
mode: parallel
max: 100
sequence:
  - for_each:
      items: [left, right]
      collect: "{{ fed.status }}"
      sequence:
        - write:
            topic: home/counter/set
            payload: {feed: 1, job: "{{ tag }}/{{ item }}"}
            confirm:
              topic: home/counter/state
              query: {topic: home/counter/get}
              witness: "{{ value_json.feeds }}"
              witness_reliable: true
              until: "{{ witness > witness_before }}"
              timeout: 3
          response_variable: fed
    response_variable: bowls
  - variables: {result: {tag: "{{ tag }}", left: "{{ bowls[0] }}", right: "{{ bowls[1] }}"}}
  - {stop: Done., response_variable: result}
