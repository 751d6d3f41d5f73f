# Name your own entities below, then publish to ripresa/flows/evening_agent/dispatch. It needs a
# model that can call tools. To run it every evening, add:
#
#   triggers:
#     - {trigger: cron, cron: "30 22 * * *"}
alias: Evening agent
description: A model looks at the house and proposes changes for the night. You approve them once.
budget: {max_cost_units: 20, max_tokens: 40000}
sequence:
  - id: tidy_up
    agent:
      goal: >-
        Get the house ready for the night: indoor lights off, the porch light dimmed, the front
        door locked. Look first, and change only what needs changing.
      tools:
        - read: [light.kitchen, light.living_room, light.porch, lock.front_door]
        - action: light.turn_off
          entities: [light.kitchen, light.living_room]
        - action: light.turn_on
          entities: [light.porch]
          fields:
            brightness_pct: {required: true, selector: {number: {min: 5, max: 40}}}
        # There is no tool that unlocks, so nothing that the model says can unlock.
        - action: lock.lock
          entities: [lock.front_door]
          confirm: true
      approve: {title: Good night, timeout: 1h}
    response_variable: evening

  - action: persistent_notification.create
    data: {title: Good night, message: "{{ evening.report }}"}
