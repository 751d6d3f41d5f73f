# The name is the device's topic prefix, and an attribute is an entity's object ID. There is no
# query, and a write that changes nothing gets no answer.
name: {type: path}
define:
  entity: "{{ given.name }}/{{ given.component }}/{{ given.entity }}"
  is_on: "wanted[given.attribute]"
options:
  component: {type: level, default: switch}

writes:
  - set: {"((?P<component>switch|fan)/)?(?P<entity>[\\w-]+)": {type: switch}}
    write: &write
      topic: ${entity}/command
      payload: "{{ 'ON' if ${is_on} else 'OFF' }}"
      confirm: &confirm
        topic: ${entity}/state
        availability: "{{ given.name }}/status"
        silent_when_unchanged: true
        until: "{{ value == ('ON' if ${is_on} else 'OFF') }}"

  # "Opening" is enough to go on. "Closing" is not closed.
  - set: {"(?P<component>valve)/(?P<entity>[\\w-]+)": {type: switch}}
    write: &opening
      <<: *write
      payload: "{{ 'OPEN' if ${is_on} else 'CLOSE' }}"
      risky: "{{ ${is_on} }}"
      confirm:
        <<: *confirm
        until: "{{ value in (['open', 'opening'] if ${is_on} else ['closed']) }}"
        timeout: 60

  - set: {"(?P<component>cover)/(?P<entity>[\\w-]+)": {type: switch}}
    write: {<<: *opening, safe: false}

  - set: {"(?P<component>lock)/(?P<entity>[\\w-]+)": {type: choice, options: [LOCK, UNLOCK]}}
    write:
      <<: *write
      payload: "{{ wanted[given.attribute] }}"
      risky: "{{ wanted[given.attribute] == 'UNLOCK' }}"
      confirm:
        <<: *confirm
        until: "{{ value == wanted[given.attribute] ~ 'ED' }}"
        timeout: 20

  # A button never answers.
  - do: {press: {type: level}}
    write:
      topic: "{{ given.name }}/button/{{ wanted.press }}/command"
      payload: PRESS
