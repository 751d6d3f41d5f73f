sequence:
  - wait_for_signal: {name: [early, late], match: all}
    response_variable: result
  - {stop: Done., response_variable: result}
