mode: parallel
sequence:
  - variables: {litres: 12}
  - {stop: Watered, response_variable: litres}
