sequence:
  - delay: 10m
