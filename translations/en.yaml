configuration:
  notify:
    name: Where to notify
    description: >-
      The action that delivers approvals, holds and alerts, such as notify.mobile_app_my_phone.
      Without it they go to Home Assistant's notification drawer.
  default_approvers:
    name: Who may approve
    description: >-
      Home Assistant users who may answer when a flow names nobody. If empty, anyone who can use the
      MQTT broker may.
  daily_budget:
    name: Daily budget
    description: Limits for all flows together. A step that would pass one does not start.
    fields:
      max_cost_units:
        name: Cost units
        description: Each device write or action costs 1, unless its step says otherwise.
      max_tokens:
        name: Tokens
        description: What AI models may read and write.
  file_roots:
    name: Folders for files
    description: The only folders in which flows may read and write files.
  keep_days:
    name: Days of history
    description: How long a finished run is kept.
  keep_runs:
    name: Runs in history
    description: How many finished runs are kept at most.
  log_level:
    name: Log level
    description: How much goes in the log.
  language:
    name: Language
    description: For notifications and their buttons. Without it, Home Assistant's.
  timezone:
    name: Time zone
    description: For schedules, such as Europe/London. Without it, Home Assistant's.
  broker:
    name: MQTT broker
    description: >-
      Only if you do not use the Mosquitto add-on. Write it like mqtt://user:password@host:1883, or
      mqtts:// for TLS.
  prefix:
    name: MQTT prefix
    description: The start of every topic. Without it, ripresa.
  model_url:
    name: Model server
    description: >-
      An OpenAI-compatible API, such as http://host:11434/v1. Without it, Home Assistant's AI task
      is used.
  model:
    name: Model
    description: For steps that name no model.
  model_api_key:
    name: Model API key
    description: Sent only to the model server.
  speech_url:
    name: Speech server
    description: >-
      A Wyoming server (tcp://host:10300) or an OpenAI-compatible API. Without it, the Whisper
      add-on.
  speech_model:
    name: Speech model
    description: For an OpenAI-compatible speech server. Without it, whisper-1.
  speech_api_key:
    name: Speech API key
    description: Sent only to the speech server.
