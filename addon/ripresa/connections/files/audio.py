"""The plain audio that the decoder makes and speech servers take: mono, 16 bits."""

RATE_HZ = 16_000
SAMPLE_BYTES = 2
