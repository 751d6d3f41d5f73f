# One of each kind of work that a reboot can interrupt. It needs a model and `file_roots`.
# Start it by publishing to ripresa/flows/reference/dispatch.
alias: Cat sitter
description: Archives the cat camera's night, then asks before serving the breakfast that a model suggests.
version: reference.v1
fields:
  diary: {default: "She ate all of her dinner and played for an hour.", selector: {text: }}
  recording: {default: /media/cat/night.mp4, selector: {text: }}
  archive: {default: /media/nas/cat, selector: {text: }}
budget: {max_transitions: 20, max_cost_units: 12, max_tokens: 8000}
sequence:
  - id: suggest
    generate:
      prompt: "From the cat's diary: {{ diary }} How many portions should she have for breakfast?"
      structure:
        type: object
        properties:
          portions: {type: integer, minimum: 1, maximum: 3}
        required: [portions]
    response_variable: breakfast

  - id: archive
    copy:
      from: "{{ recording }}"
      to: "{{ archive }}/{{ run.id }}.mp4"
    response_variable: archived

  - id: ask
    approval:
      message: "The night is archived. Portions to serve: {{ breakfast.data.portions }}. Go ahead?"
      timeout: 2h

  - id: feed
    write:
      topic: home/feeder/set
      payload: {feed: "{{ breakfast.data.portions }}", id: "{{ correlation_id }}"}
      effect: once
      confirm:
        topic: home/feeder/state
        query: {topic: home/feeder/get}
        witness: "{{ value_json.last_id }}"
        # Only for a feeder that answers for itself and keeps its last ID over its own reboots.
        witness_reliable: true
        until: "{{ witness == correlation_id }}"
        timeout: 3
    response_variable: fed

  - id: verify
    write:
      topic: home/feeder/get
      payload: final-check
      effect: read
      confirm:
        topic: home/feeder/state
        until: "{{ value_json.last_id == fed.correlation_id }}"
        timeout: 3

  - variables:
      summary:
        portions: "{{ breakfast.data.portions }}"
        file: "{{ archived.path }}"
        sha256: "{{ archived.sha256 }}"
  - stop: Archived and fed.
    response_variable: summary
