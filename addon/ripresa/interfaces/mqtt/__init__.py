"""Commands in and state out, over MQTT."""
