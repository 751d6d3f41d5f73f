sequence:
  - write: {topic: home/valve/set, payload: "ON", effect: set}
    undo: [{write: {topic: home/undone, effect: set}}]
  - wait_for_signal: never
  - write: {topic: home/valve/set, payload: "OFF", effect: set}
finally:
  - write: {topic: home/finally, effect: set}
