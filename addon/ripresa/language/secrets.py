"""The values of `secrets.yaml`, and how they are kept out of whatever leaves the process."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

HIDDEN = "**secret**"
# Hiding every "1" or "on" would garble all output, and so tell what the secret is.
_SHORTEST = 4
# A shorter secret may turn up inside an ID by chance, so it is hidden only as a whole word.
_SHORTEST_INSIDE_A_WORD = 8


class Secrets(Mapping[str, Any]):
    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        self._values: dict[str, Any] = {}
        self._spellings: set[str] = set()
        self._pattern: re.Pattern[str] | None = None
        self.replace(values or {})

    def replace(self, values: Mapping[str, Any]) -> None:
        """Take new values. The old ones stay hidden, since runs may still hold them."""
        self._values = dict(values)
        for text in _texts(self._values):
            if len(text) >= _SHORTEST:
                escaped = (json.dumps(text), json.dumps(text, ensure_ascii=False), repr(text))
                self._spellings |= {text, quote(text, safe=""), *(each[1:-1] for each in escaped)}
        self._pattern = None

    def redact(self, value: Any) -> Any:
        """Text or JSON with every secret hidden. With no secrets, it is the same object."""
        if not self._spellings:
            return value
        if self._pattern is None:
            longest_first = sorted(self._spellings, key=len, reverse=True)
            self._pattern = re.compile("|".join(map(_as_pattern, longest_first)))
        if isinstance(value, str):
            return self._pattern.sub(HIDDEN, value)
        if isinstance(value, dict):
            return {self.redact(key): self.redact(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.redact(item) for item in value]
        return HIDDEN if type(value) in (int, float) and str(value) in self._spellings else value

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Secrets({sorted(self._values)})"


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value).strip()


def _as_pattern(text: str) -> str:
    if len(text) >= _SHORTEST_INSIDE_A_WORD:
        return re.escape(text)
    return rf"(?<![A-Za-z0-9]){re.escape(text)}(?![A-Za-z0-9])"
