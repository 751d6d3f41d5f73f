name: Ripresa
version: "0.1.0"
slug: ripresa
description: Workflows that survive a reboot, with approvals and confirmed device writes
arch:
  - aarch64
  - amd64
# Before Home Assistant, so that an "off" owed over MQTT does not wait for it.
startup: services
services:
  - mqtt:want
ingress: true
panel_icon: mdi:play-pause
panel_title: Ripresa
homeassistant_api: true
# Only to ask whether the clock is synchronised. The default role is read-only.
hassio_api: true
map:
  - type: app_config
    read_only: false
  - type: media
    read_only: false
  - type: share
    read_only: false
backup_pre: ripresa backup begin
backup_post: ripresa backup end
backup_exclude:
  - journal.db-shm
  - seal.time
  - __pycache__
options:
  default_approvers: []
  daily_budget: {}
  file_roots:
    - /media
    - /share
  keep_days: 30
  keep_runs: 10000
  log_level: info
schema:
  notify: str?
  default_approvers:
    - str
  daily_budget:
    max_cost_units: int(0,)?
    max_tokens: int(0,)?
  file_roots:
    - str
  keep_days: int(1,)
  keep_runs: int(1,)
  log_level: list(debug|info|warning|error)
  language: list(en|it|es)?
  timezone: str?
  broker: password?
  prefix: str?
  model_url: url?
  model: str?
  model_api_key: password?
  speech_url: str?
  speech_model: str?
  speech_api_key: password?
