"""What a button carries, and how a relayed tap proves that it came from one.

The relay publishes on a broker that anyone may read and write. So it sends not the button's secret
but a hash of it with the tap's user, choice and time. That proves this one tap, and no other can be
made from it.
"""

import re
from datetime import datetime
from hashlib import sha256
from hmac import compare_digest
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from ripresa.engine.run import Question

ANDROID_BUTTONS = 3
MORE, BACK = "more", "back"

_ACTION = re.compile(r"RIPRESA_([0-9A-Z]+)_([a-z]+)_([0-9a-f]+)")
_Word = Annotated[str, Field(pattern=r"^[\w-]{0,64}$")]


def action(question: Question, choice: str) -> str:
    """The only field of a notification that both apps send back."""
    return f"RIPRESA_{question.id}_{choice}_{question.token}"


def parse_action(text: object) -> tuple[str, ...] | None:
    """The question's ID, the choice and the secret. None for someone else's button."""
    match = _ACTION.fullmatch(text) if isinstance(text, str) else None
    return match.groups() if match else None


def page(question: Question, turned_by: str | None) -> list[str]:
    """The choices to show. Those that Android has no room for are one tap further."""
    choices, first = question.choices, ANDROID_BUTTONS - 1
    if len(choices) <= ANDROID_BUTTONS:
        return choices
    return [*choices[first:], BACK] if turned_by == MORE else [*choices[:first], MORE]


class RelayedTap(BaseModel):
    """What blueprints/automation/ripresa/relay.yaml publishes."""

    model_config = ConfigDict(defer_build=True)

    question_id: _Word
    choice: _Word
    user_id: _Word
    tap_id: _Word
    tapped_at: Annotated[int, Field(ge=0, le=int(datetime(9000, 1, 1).timestamp()))]
    proof: _Word

    def is_for(self, question: Question) -> bool:
        # The secret goes last, since a SHA-256 that starts with one can be extended.
        text = f"{self.user_id}|{self.tap_id}|{self.tapped_at}|{action(question, self.choice)}"
        return compare_digest(self.proof.encode(), sha256(text.encode()).hexdigest().encode())
