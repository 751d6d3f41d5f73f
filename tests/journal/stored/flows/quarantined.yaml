sequence: [{delay: 1h}]
