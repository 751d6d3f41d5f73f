"""Simulated devices. Each counts what it really did, and that count is the judge of a drill."""
