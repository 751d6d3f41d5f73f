# Payloads are plain words, and an empty one asks. The answer is JSON or plain, on RESULT or on a
# topic of its own, as POWER or POWER1, depending on SetOption 4, 26 and 90: all are heard.
options:
  full_topic: {type: path, default: "%prefix%/%topic%"}
  relay: {type: integer, min: 1, max: 32, default: 1}
  # StateText2 and StateText1.
  on_text: {type: text, default: "ON"}
  off_text: {type: text, default: "OFF"}
define:
  layout: "given.full_topic.rstrip('/').replace('%topic%', given.name)"
  cmnd: "{{ ${layout}.replace('%prefix%', 'cmnd') }}"
  stat: "{{ ${layout}.replace('%prefix%', 'stat') }}"
  tele: "{{ ${layout}.replace('%prefix%', 'tele') }}"
  word: >-
    (value_json.get('POWER' ~ given.relay, value_json.get('POWER') if given.relay == 1 else none)
    if value_json is mapping else value if given.relay == 1 or not topic.endswith('POWER') else none)

writes:
  - set: {"power(?P<relay>\\d+)?": {type: switch}}
    write:
      topic: &command ${cmnd}/POWER{{ given.relay }}
      target: *command
      payload: "{{ 'ON' if wanted[given.attribute] else 'OFF' }}"
      confirm: &confirm
        topic: ["${stat}/RESULT", "${stat}/POWER", "${stat}/POWER{{ given.relay }}"]
        availability: ${tele}/LWT
        query: {topic: *command}
        when: "{{ ${word} in [given.on_text, given.off_text] }}"
        until: "{{ (${word} == given.on_text) == wanted[given.attribute] }}"
    # Not PulseTime, which is a setting and would cut short every later "on".
    timed:
      topic: ${cmnd}/TimedPower{{ given.relay }}
      payload: "{{ ${seconds} * 1000 }}"
      confirm:
        <<: *confirm
        refused: "{{ value_json.Command == 'Unknown' }}"

  - do: {"toggle(?P<relay>\\d+)?": {}}
    write:
      topic: *command
      target: *command
      payload: TOGGLE
      confirm:
        <<: *confirm
        witness: "{{ ${word} }}"
        until: "{{ witness != witness_before }}"
