"""Ripresa's entities in Home Assistant, through MQTT discovery alone."""
