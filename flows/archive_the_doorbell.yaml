# Start it by publishing {"clip": "/media/doorbell/visit.mp4"} to
# ripresa/flows/archive_the_doorbell/dispatch. It needs a speech server, such as the Whisper add-on.
alias: Archive the doorbell
description: Copies a clip to the NAS and puts a transcript beside it.
mode: queued
# While the NAS is away, this many clips wait for it.
max: 50
fields:
  clip: {required: true, selector: {text: }}
  archive: {default: /media/nas/doorbell, selector: {text: }}
  language: {default: en, selector: {text: }}
sequence:
  - id: archive
    copy: {from: "{{ clip }}", to: "{{ archive }}/"}
    response_variable: archived

  - id: listen
    transcribe: {file: "{{ clip }}", language: "{{ language }}"}
    response_variable: heard
    # Some cameras record no sound.
    continue_on_error: true

  - condition: "{{ heard.text | default('') != '' }}"

  - id: keep_transcript
    copy: {from: "{{ heard }}", to: "{{ archived.path }}.txt"}
