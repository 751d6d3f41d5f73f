blueprint:
  name: Ripresa relay
  description: >-
    Carries each tap on one of Ripresa's notifications through MQTT, so that a tap made while
    Ripresa is down still counts. One automation serves every phone and every flow.
  domain: automation
  homeassistant:
    min_version: 2025.4.0
  input:
    prefix:
      name: Prefix
      description: Ripresa's `prefix` setting.
      default: ripresa
      selector:
        text:

mode: parallel
max: 100

variables:
  prefix: !input prefix

triggers:
  - trigger: event
    event_type: mobile_app_notification_action

conditions:
  - "{{ trigger.event.data.get('action') | string is match('RIPRESA_[0-9A-Z]+_[a-z]+_') }}"

actions:
  # The button's secret stays here. Whoever reads the broker gets a hash that proves this tap by
  # this user, and from which no other can be made.
  - action: mqtt.publish
    data:
      topic: "{{ prefix }}/tap"
      qos: 1
      payload: >-
        {% set event = trigger.event %}
        {% set parts = event.data.action.split('_') %}
        {% set user_id = event.context.user_id or '' %}
        {% set tapped_at = event.time_fired.timestamp() | int %}
        {{ {
          'question_id': parts[1],
          'choice': parts[2],
          'user_id': user_id,
          'tap_id': event.context.id,
          'tapped_at': tapped_at,
          'proof': [user_id, event.context.id, tapped_at, event.data.action] | join('|') | sha256,
        } | to_json }}
