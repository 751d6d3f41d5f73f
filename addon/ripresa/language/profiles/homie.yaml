# Homie 4, and 5 with `prefix: homie/5`. An attribute is "node/property". There is no query, and a
# retained value is believed only while the device is `ready`.
options:
  prefix: {type: path, default: homie}
  # In Homie 5, the device whose will stands for this one.
  root: {type: text, default: ""}
define:
  property: "{{ given.prefix }}/{{ given.name }}/{{ given.attribute }}"
  value: "wanted[given.attribute]"

writes:
  - set: {"[\\w-]+/[\\w-]+": {type: absolute}}
    write:
      topic: ${property}/set
      payload: "{{ ${value} }}"
      confirm:
        topic: ${property}
        availability:
          - "{{ given.prefix }}/{{ given.name }}/$state"
          - "{{ given.prefix }}/{{ given.root or given.name }}/$state"
        silent_when_unchanged: true
        until: "{{ value == ${value} or value_json is defined and value_json == ${value} }}"

  # A momentary property leaves nothing to read.
  - do: {"[\\w-]+/[\\w-]+": {}}
    write:
      topic: ${property}/set
      payload: "{{ true if ${value} is none else ${value} }}"
