# Start it by publishing to ripresa/flows/feed_the_cat/dispatch. To feed every morning, add:
#
#   triggers:
#     - {trigger: cron, cron: "30 7 * * *", catch_up: {hours: 1}}
alias: Feed the cat
description: Asks first, and never feeds twice, whenever the power fails.
version: feeder.v2
fields:
  portions: {default: 1, selector: {number: {min: 1, max: 3}}}
budget: {max_transitions: 20, max_cost_units: 10}
sequence:
  - approval:
      message: "Give the cat {{ portions | int }} portion{{ 's' if portions > 1 }}?"
      timeout: 30m
  - id: feed
    write:
      topic: home/feeder/set
      payload: {feed: "{{ portions | int }}", id: "{{ correlation_id }}"}
      effect: once
      confirm:
        topic: home/feeder/state
        availability: home/feeder/status
        query: {topic: home/feeder/get}
        witness: "{{ value_json.last_id }}"
        # This feeder answers for itself and keeps its last ID in flash. If yours does not, remove
        # this line: a feed that seems lost then asks you instead of going out again.
        witness_reliable: true
        until: "{{ witness == correlation_id }}"
