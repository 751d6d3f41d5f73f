states: {cover.garage_door: open}
