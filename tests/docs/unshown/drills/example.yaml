# The house in which an example runs, unless its page shows a scenario for it.
input: {temperature: 15}
states:
  binary_sensor.courier: "on"
  binary_sensor.water_flows: "off"
  light.kitchen: "off"
  light.porch: "off"
  sensor.meals_served: 0
  sensor.soil: 12
actions:
  button.press: {states: {sensor.meals_served: 1}}
python:
  plan_watering: {run: true}
