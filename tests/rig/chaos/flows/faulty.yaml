description: Its template fails.
mode: parallel
max: 100
sequence:
  - delay: "{{ pace }}"
  - variables: {share: "{{ 1 / (tag | length * 0) }}"}
