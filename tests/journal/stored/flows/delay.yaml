sequence:
  - variables: {result: {said: "{{ word }}"}}
  - delay: 1h
  - {stop: Done., response_variable: result}
