# The robot's status is the evidence, since it echoes a repeated command only once. Its session
# keeps commands while it is offline: their expiry is what stops a late start.
options:
  prefix: {type: path, default: valetudo}
define:
  base: "{{ given.prefix }}/{{ given.name }}"

writes:
  # "Docked" may mean finished or never started, so it proves nothing.
  - do: {start: {}}
    write: &start
      topic: ${base}/BasicControlCapability/operation/set
      target: ${base}
      payload: START
      confirm:
        topic: &status ${base}/StatusStateAttribute/status
        availability: &state ${base}/$state
        witness: "{{ value }}"
        until: "{{ witness == 'cleaning' and witness_before != 'cleaning' }}"
        timeout: 45

  - do: {rooms: {}}
    write:
      <<: *start
      topic: ${base}/MapSegmentationCapability/clean/set
      payload:
        segment_ids: "{{ [wanted.rooms] | flatten | map('string') | list }}"
        iterations: 1
        customOrder: true

  - do: {"stop|pause|home": {}}
    write:
      <<: *start
      effect: set
      payload: "{{ given.attribute | upper }}"
      confirm:
        topic: *status
        availability: *state
        silent_when_unchanged: true
        until: >-
          {{ value in {'stop': ['idle', 'docked'], 'pause': ['paused', 'idle', 'docked'],
                       'home': ['returning', 'docked']}[given.attribute] }}
        timeout: 45
