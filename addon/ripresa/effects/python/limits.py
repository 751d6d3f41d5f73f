"""Limits that the engine and an action's process both know."""

MAX_MESSAGE_BYTES = 1024 * 1024
