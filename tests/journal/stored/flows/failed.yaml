sequence:
  - wait_for_signal: {name: go, timeout: 1}
    continue_on_timeout: false
