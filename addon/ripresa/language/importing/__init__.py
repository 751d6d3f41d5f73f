"""Turning Home Assistant's scripts and automations into flows."""
