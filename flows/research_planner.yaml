# Needs research_topic.yaml and actions/research.py, and searches your Markdown files in notes/.
# Start it by publishing {"topic": "boiler"} to ripresa/flows/research_planner/dispatch.
alias: Research planner
description: Follows leads from note to note. However many it finds, it stays within its budget.
version: planner.v1
mode: parallel
fields:
  topic: {required: true, selector: {text: }}
  rounds: {default: 3, selector: {number: {min: 1, max: 10}}}
  breadth: {default: 3, selector: {number: {min: 1, max: 10}}}
budget:
  max_transitions: 60
  max_cost_units: 12
  max_for_each_items: 10
  max_started_workflows: 12
  max_state_bytes: 65536
timeout: 1h
variables:
  findings: []
  rounds_done: 0
sequence:
  - id: research
    for_each:
      items: "{{ plan.topics if rounds_done else [topic] }}"
      max_parallel: 2
      sequence:
        - run_flow:
            flow: research_topic
            input: {topic: "{{ item }}"}
          response_variable: finding
      collect: "{{ finding }}"
    response_variable: found
  - variables:
      findings: "{{ findings + found }}"
      rounds_done: "{{ rounds_done + 1 }}"
  - id: plan
    call: plan_research
    data:
      findings: "{{ findings }}"
      rounds_left: "{{ rounds | int - rounds_done }}"
      breadth: "{{ breadth | int }}"
    response_variable: plan
  - goto: "{{ plan.next }}"
  - id: report
    write:
      topic: home/research/report
      payload: {topic: "{{ topic }}", findings: "{{ findings }}", not_followed: "{{ plan.topics }}"}
      effect: set
  - stop: Researched
    response_variable: findings
