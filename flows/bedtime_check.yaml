# Put in the names of your own locks and lights. Start it with its button in Home Assistant, or by
# publishing to ripresa/flows/bedtime_check/dispatch.
alias: Bedtime check
description: Locks the doors, puts out the lights, and sends one message that lists what did not obey.
variables:
  things: [lock.front_door, lock.back_door, light.kitchen, light.living_room]
sequence:
  - for_each:
      items: "{{ things }}"
      sequence:
        - id: secure
          action: "{{ 'lock.lock' if item.startswith('lock.') else 'light.turn_off' }}"
          target: {entity_id: "{{ item }}"}
          confirm: {timeout: 15}
          retry: {attempts: 2}
          continue_on_error: true
          response_variable: outcome
      collect: "{{ none if outcome.status in ['confirmed', 'assumed'] else item }}"
    response_variable: found
  - variables:
      failed: "{{ found | select | list }}"
  - id: report
    action: persistent_notification.create
    data:
      title: Bedtime check
      message: "{{ 'Go and look at: ' ~ failed | join(', ') if failed else 'All is locked and off.' }}"
