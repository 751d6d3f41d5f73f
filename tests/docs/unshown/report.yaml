sequence:
  - write: {topic: garden/report, payload: "{{ litres | sum }}"}
