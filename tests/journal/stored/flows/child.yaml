mode: queued
sequence:
  - delay: 20m
  - variables: {result: {said: "{{ word }}"}}
  - {stop: Done., response_variable: result}
