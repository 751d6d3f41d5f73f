sequence:
  - approval: {message: "Feed the cat?", remind: 1h}
  - write: {topic: home/feeder/set, payload: {feed: 1}}
