sequence:
  - {action: light.turn_on, target: {entity_id: light.hall}}
