late_after: 5
sequence:
  - delay: 1
  - write: {topic: home/feeder/set, payload: {feed: 10}}
