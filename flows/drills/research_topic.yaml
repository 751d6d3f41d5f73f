input: {topic: boiler}
python:
  search_notes:
    returns: {topic: boiler, lines: ["Serviced by the [[plumber]] in May."], leads: [plumber]}
