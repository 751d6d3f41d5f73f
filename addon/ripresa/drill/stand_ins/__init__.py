"""All that a drilled flow touches, simulated: devices, Home Assistant, models, files, a person."""
