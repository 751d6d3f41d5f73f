"""The values of `secrets.yaml`, and how they are kept out of whatever leaves the process."""

import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any
from urllib.parse import quote

HIDDEN = "**secret**"
# Hiding every "1" or "on" would garble all output, and so tell what the secret is.
_SHORTEST = 4
# A shorter secret may turn up inside an ID by chance, so it is hidden only as a whole word.
_SHORTEST_INSIDE_A_WORD = 8
# Such a secret may also be one of our own keys, statuses or limits, a flow's name, or the year.
_ORDINARY = re.compile(r"[a-z_]{1,20}|[0-9]{1,6}")
# In a view, the keys whose values no flow can have made from a secret.
_OURS = re.compile(
    "status|kind|cause|choices?|decision|connection|flow|step|limit|budget|what|phase|class"
    "|event_type|error_code|until|(.*_)?at"
)
# And those under which even the keys may be a flow's or a device's.
_THEIRS = re.compile(
    "result|input|variables|data|detail|request|payload|progress|evidence|witness.*|outputs"
    "|definition|settings"
)


class Secrets(Mapping[str, Any]):
    def __init__(self, values: Mapping[str, Any] | None = None) -> None:
        self._values: dict[str, Any] = {}
        self._spellings: set[str] = set()
        self._patterns: dict[bool, re.Pattern[str]] = {}
        self.replace(values or {})

    def replace(self, values: Mapping[str, Any]) -> None:
        """Take new values. The old ones stay hidden, since runs may still hold them."""
        self._values = dict(values)
        for text in _texts(self._values):
            if len(text) >= _SHORTEST:
                escaped = (json.dumps(text), json.dumps(text, ensure_ascii=False), repr(text))
                self._spellings |= {text, quote(text, safe=""), *(each[1:-1] for each in escaped)}
        self._patterns = {}
        self._has_ordinary = any(map(_ORDINARY.fullmatch, self._spellings))

    def redact(self, value: Any) -> Any:
        """Text or JSON with every secret hidden. With no secrets, it is the same object."""
        return self._hide(value, ordinary=True) if self._spellings else value

    def redact_view(self, view: Any, key: str = "") -> Any:
        """As `redact`, for JSON of our own making, or for the part of it that is under `key`.

        An ordinary word stays where we wrote it: hiding it there would break the view's readers,
        and tell them the secret.
        """
        if not self._has_ordinary or _THEIRS.fullmatch(key):
            return self.redact(view)
        if _OURS.fullmatch(key):
            return self._hide(view, ordinary=False)
        if isinstance(view, dict):
            return {
                self._hide(name, ordinary=False): self.redact_view(
                    item, "error_code" if (key, name) == ("error", "code") else str(name)
                )
                for name, item in view.items()
            }
        if isinstance(view, list | tuple):
            return [self.redact_view(item, key) for item in view]
        return self.redact(view)

    def _hide(self, value: Any, *, ordinary: bool) -> Any:
        if isinstance(value, dict):
            hide = partial(self._hide, ordinary=ordinary)
            return {hide(key): hide(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._hide(item, ordinary=ordinary) for item in value]
        pattern = self._patterns.get(ordinary) or self._compile(ordinary)
        if isinstance(value, str):
            return pattern.sub(HIDDEN, value)
        return HIDDEN if type(value) in (int, float) and pattern.fullmatch(str(value)) else value

    def _compile(self, ordinary: bool) -> re.Pattern[str]:
        texts = [text for text in self._spellings if ordinary or not _ORDINARY.fullmatch(text)]
        longest_first = sorted(texts, key=len, reverse=True)
        pattern = re.compile("|".join(map(_as_pattern, longest_first)) or "(?!)")
        self._patterns[ordinary] = pattern
        return pattern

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
