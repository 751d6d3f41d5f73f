"""IDs that sort by time, in the ULID format."""

from random import Random

_ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
_PAIRS = [first + second for first in _ALPHABET for second in _ALPHABET]
_RANDOM_BITS = 80


class Ids:
    """Each is greater than the last, even if the clock goes back: queues are in ID order."""

    def __init__(self, random: Random, last: str | None) -> None:
        self._random = random
        self._last = 0
        for letter in last or "":
            self._last = self._last << 5 | _ALPHABET.index(letter)

    def new(self, now: float) -> str:
        fresh = int(now * 1000) << _RANDOM_BITS | self._random.getrandbits(_RANDOM_BITS)
        # A random stride, so that a restored journal does not hand out the same IDs again.
        self._last = value = max(fresh, self._last + (fresh & 0xFFFF_FFFF_FFFF) + 1)
        return "".join([_PAIRS[value >> shift & 1023] for shift in range(120, -1, -10)])

    def token(self) -> str:
        return f"{self._random.getrandbits(128):032x}"
