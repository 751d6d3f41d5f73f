"""Questions and alerts on phones or in Home Assistant's drawer, and the taps that answer them."""
