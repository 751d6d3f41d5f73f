sequence:
  - parallel:
      - wait_for_trigger: {trigger: mqtt, topic: home/bell}
      - wait_for_trigger: {trigger: cron, cron: "0 13 * * *"}
