# Start it by publishing to ripresa/flows/water_the_garden/dispatch. Each zone is a Zigbee2MQTT
# valve of that name.
alias: Water the garden
description: Waters one zone after another. A restart neither leaves a valve open nor starts over.
fields:
  minutes: {default: 10, selector: {number: {min: 1, max: 60}}}
variables:
  zones: [lawn_valve, beds_valve, hedge_valve]
sequence:
  - repeat:
      for_each: "{{ zones }}"
      sequence:
        - id: water
          write:
            device: "zigbee2mqtt/{{ repeat.item }}"
            set: {state: on}
            for: {minutes: "{{ minutes }}"}
          # After a long outage the sun may be up, so the zones that are left are passed over.
          late: skip
