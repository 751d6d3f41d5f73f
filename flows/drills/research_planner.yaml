input: {topic: boiler}
python:
  search_notes:
    returns:
      topic: "{{ data.topic }}"
      lines: ["A line about {{ data.topic }}."]
      leads: "{{ ['plumber'] if data.topic == 'boiler' else [] }}"
  # It only computes, so it may really run.
  plan_research: {run: true}
