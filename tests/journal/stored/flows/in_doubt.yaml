sequence:
  - write:
      topic: home/gate/set
      confirm: {topic: home/gate/state, until: "{{ value == 'open' }}", timeout: 1}
