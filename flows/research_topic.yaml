# research_planner.yaml starts one run of this for each topic.
alias: Research one topic
version: topic.v1
mode: parallel
max: 20
fields:
  topic: {required: true, selector: {text: }}
budget: {max_transitions: 2, max_cost_units: 6, max_started_workflows: 0}
sequence:
  - call: search_notes
    data: {topic: "{{ topic }}"}
    retry: {attempts: 3, backoff: 5s}
    response_variable: finding
  - stop: Searched
    response_variable: finding
