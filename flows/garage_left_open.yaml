# Put in the name of your own door, then remove `initial_state`, which keeps the trigger off.
alias: Garage left open
description: Offers to close a door that has been open for 15 minutes. A restart does not reset them.
initial_state: false
triggers:
  - {trigger: state, entity_id: cover.garage_door, to: open, for: {minutes: 15}}
sequence:
  - approval:
      title: Garage
      message: The door has been open for 15 minutes. Close it?
      timeout: 2h
      remind: 30m
      # The question goes away if somebody closes the door meanwhile.
      cancel_if: "{{ is_state('cover.garage_door', 'closed') }}"
  - id: close
    action: cover.close_cover
    target: {entity_id: cover.garage_door}
    confirm: true
    # Something may be in the way: never a second try, and never long after the answer.
    retry: {attempts: 1}
    late: ask
