description: Takes two signals, which must be two different ones.
mode: parallel
max: 100
sequence:
  - {wait_for_signal: {name: knock, timeout: 60}, response_variable: one}
  - {wait_for_signal: {name: knock, timeout: 60}, response_variable: two}
  - variables: {result: {tag: "{{ tag }}", knocks: ["{{ one }}", "{{ two }}"]}}
  - {stop: Done., response_variable: result}
