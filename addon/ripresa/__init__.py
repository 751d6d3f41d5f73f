"""Home Assistant workflows that survive a reboot."""

__version__ = "0.1.0"
