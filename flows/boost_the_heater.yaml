# Start it by publishing to ripresa/flows/boost_the_heater/dispatch. Starting it again while the
# heater is on begins the time anew, and cancelling it switches the heater off.
alias: Boost the heater
description: Switches the water heater on for a while. Its own timer ends the boost if all else fails.
mode: restart
fields:
  minutes: {default: 30, selector: {number: {min: 5, max: 120}}}
sequence:
  - id: boost
    write:
      device: shelly/water-heater
      set: {on: true}
      for: {minutes: "{{ minutes }}"}
    late: skip
