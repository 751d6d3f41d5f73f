# Without default_config, which scans the network and calls out.
homeassistant:
  name: Test home
  time_zone: Europe/Rome
  language: en
  country: IT
  currency: EUR
  unit_system: metric
  latitude: 45.07
  longitude: 7.69
  elevation: 240

api:
frontend:
group:
mobile_app:
sun:
rig:

automation: !include automations.yaml
script: !include scripts.yaml

input_boolean:
  lamp:
  fan:
  guest:
input_number:
  level: {min: 0, max: 100, step: 0.5}
input_text:
  note:
input_select:
  mode: {options: [home, away, night]}
counter:
  visits:
scene:
  - name: Evening
    entities: {input_boolean.lamp: "on"}
