"""What a broker takes as a topic. One set of rules, for loading a flow and for sending."""

import re

from ripresa.language.errors import Mistake, brief

_MAX_BYTES = 65_535
# Mosquitto disconnects a client that goes deeper, or that uses one of these characters.
_MAX_LEVELS = 200
_NONCHARACTERS = "".join(chr(plane << 16 | low) for plane in range(17) for low in (0xFFFE, 0xFFFF))
_FORBIDDEN = re.compile(f"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_NONCHARACTERS}]")


def has_wildcard(topic: str) -> bool:
    return "+" in topic or "#" in topic


def check_topic(topic: str, *, is_filter: bool = False) -> None:
    """Raises ValueError unless a broker would let us publish there or, to a filter, subscribe."""
    if fault := topic_fault(topic, is_filter=is_filter):
        raise Mistake(f"the topic {brief(topic)} {fault}.", topic)


def topic_fault(topic: str, *, is_filter: bool = False) -> str | None:
    if not topic:
        return "is empty"
    if not topic.isprintable() and _FORBIDDEN.search(topic):
        return "holds a control character"
    if len(topic.encode()) > _MAX_BYTES or topic.count("/") >= _MAX_LEVELS:
        return "is too long"
    if not is_filter:
        return "holds a wildcard ('+' or '#') where none can stand" if has_wildcard(topic) else None
    levels = topic.split("/")
    if "#" in levels[:-1] or any(has_wildcard(level) and len(level) > 1 for level in levels):
        return "misuses a wildcard: '+' and '#' must each be a whole level, and '#' the last"
    return "is shared, and so would miss messages" if levels[0] == "$share" else None
