states:
  light.kitchen: "on"
  light.living_room: "off"
  light.porch: "off"
  lock.front_door: unlocked
