# Only /api is written: the base topic toggles on any text with a "t" in it. There is no query, and
# a write that changes nothing gets no answer.
name: {type: path}
options:
  prefix: {type: path, default: wled}
define:
  base: "{{ given.prefix }}/{{ given.name }}"

writes:
  - set:
      "on": {type: switch}
      brightness: {type: integer, min: 1, max: 255}
    several: true
    write:
      topic: ${base}/api
      target: ${base}
      payload: >-
        {{ {'on': false, 'nl': {'on': false}} if not wanted.get('on', true)
           else {'on': true, 'bri': wanted.brightness} if 'brightness' in wanted else {'on': true} }}
      confirm:
        topic: ${base}/g
        availability: ${base}/status
        silent_when_unchanged: true
        until: >-
          {{ value | int == 0 if not wanted.get('on', true)
             else value | int == wanted.brightness if 'brightness' in wanted else value | int > 0 }}
    # The nightlight counts whole minutes, up to 255.
    timed:
      payload: >-
        {{ {'on': true}
           | combine({'bri': wanted.brightness} if 'brightness' in wanted else {})
           | combine({'nl': {'on': true, 'dur': (${seconds} + 59) // 60, 'mode': 0, 'tbri': 0}}
                     if ${seconds} <= 255 * 60 else {}) }}
