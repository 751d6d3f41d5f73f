"""Watchers for Home Assistant's triggers and conditions. `watchers.py` is the way in."""
