# Plain words, no ID and no timer. The status also repeats by itself, every 30 seconds by default.
options:
  prefix: {type: path, default: shellies}
  relay: {type: integer, min: 0, default: 0}
define:
  base: "{{ given.prefix }}/{{ given.name }}"
  word: "('on' if wanted[given.attribute] else 'off')"

writes:
  - set: {"(on|relay|power)(?P<relay>\\d+)?": {type: switch}}
    write:
      topic: ${base}/relay/{{ given.relay }}/command
      payload: "{{ ${word} }}"
      confirm:
        topic: ${base}/relay/{{ given.relay }}
        availability: ${base}/online
        query: {topic: "${base}/command", payload: update, after: 1}
        until: "{{ value == ${word} }}"
