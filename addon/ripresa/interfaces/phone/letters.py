"""What is waiting to be said. It is put into words only when it is sent, since Home Assistant's
language is not known while it is down."""

from dataclasses import dataclass, field
from enum import StrEnum
from hashlib import sha256
from typing import Any

DRAWER = "persistent_notification.create"

# Keys of letters that are not a text of their own.
QUESTION = "question"
CLEAR = "clear"


class Lane(StrEnum):
    """Each has an allowance of its own, so that no kind of push can crowd out another."""

    QUESTION = "question"
    # A question whose turn came when an earlier one was answered.
    BACKLOG = "backlog"
    AFTER_OUTAGE = "after_outage"
    REMINDER = "reminder"
    ALERT = "alert"
    # What follows a tap or an answer.
    REPLY = "reply"


@dataclass(slots=True)
class Letter:
    # A letter replaces the last one with its tag, in the queue and on the phone.
    tag: str
    key: str
    # None for what the push service does not count.
    lane: Lane | None
    flow: str = ""
    values: dict[str, Any] = field(default_factory=dict)
    question_id: str | None = None
    quiet: bool = False


def question_tag(question_id: str) -> str:
    return f"ripresa-{question_id}"


def tag_for(*names: str) -> str:
    """Apple takes 64 bytes at most."""
    return f"ripresa-{sha256(repr(names).encode()).hexdigest()[:20]}"


def recipient_named(action: str) -> str:
    name = action.strip().lower()
    name = name if "." in name else f"notify.{name}"
    return DRAWER if name == "notify.persistent_notification" else name


def is_phone(recipient: str) -> bool:
    """Any other may be a group of phones, or a chat that would show a command to one as text."""
    return recipient.startswith("notify.mobile_app_")
