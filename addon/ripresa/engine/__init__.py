"""What runs mean. No I/O, no clock and no randomness: all of those come through `World`."""
