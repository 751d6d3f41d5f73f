sequence:
  - write: {device: tasmota/pump, set: {power: "on"}, for: 10m}
