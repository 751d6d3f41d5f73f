mode: parallel
max: 100000
sequence:
  - wait_for_signal: {name: go, timeout: {days: 1}}
