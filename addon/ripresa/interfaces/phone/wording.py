"""Turns a letter into the data of a notify action, or into an entry of the drawer."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ripresa.engine.run import Question
from ripresa.interfaces.phone import buttons
from ripresa.interfaces.phone.letters import CLEAR, DRAWER, QUESTION, Lane, Letter
from ripresa.interfaces.texts import TEXTS, say
from ripresa.language.steps.agent import APPROVE
from ripresa.runtime.runtime import Runtime

# A whole push, buttons included, must fit in 4 KiB even when every character is escaped.
MAX_TITLE_BYTES = 150
MAX_MESSAGE_BYTES = 1200

_BUTTON_TEXTS = {"approved": "approve", "denied": "deny"}
_DESTRUCTIVE = ("denied", "cancel")
# The apps carry out a message like `command_webview` or `TTS`.
_LIKE_A_COMMAND = re.compile(r"\w*_\w*|TTS")
_LIKE_HTML = re.compile(r"<(?=\S)")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f]")
_MARKDOWN = re.compile(r"[!-/:-@\[-`{-~]")


@dataclass(frozen=True, slots=True)
class Words:
    title: str
    message: str


class Wording:
    def __init__(self, runtime: Runtime, language: Callable[[], str | None]) -> None:
        self._runtime = runtime
        self._language = language

    def call(self, recipient: str, letter: Letter) -> tuple[str, dict[str, Any]] | None:
        """The action and its data. None if the letter has been overtaken."""
        if letter.key == CLEAR and recipient == DRAWER:
            return "persistent_notification.dismiss", {"notification_id": letter.tag}
        if letter.key == CLEAR:
            return recipient, {"message": "clear_notification", "data": {"tag": letter.tag}}
        question = self._runtime.read(lambda world: world.question(letter.question_id or ""))
        asked = question if letter.key == QUESTION else None
        if (letter.question_id and not question) or (asked and asked.answer):
            return None
        words = self._words(letter, question)
        if recipient == DRAWER:
            return DRAWER, self._entry(letter, words, asked)
        return recipient, self._push(letter, words, asked)

    def _say(self, key: str, **values: object) -> str:
        return say(key, self._language(), **values)

    def _words(self, letter: Letter, question: Question | None) -> Words:
        definition = self._runtime.library.flows.get(letter.flow)
        flow = (definition and definition.flow.alias) or letter.flow
        values = {"flow": flow, **letter.values}
        if question is None:
            title = self._say(f"{letter.key}.title", **values)
            message = self._say(letter.key, **values)
        elif letter.key == QUESTION:
            title = question.title or self._say(f"{question.kind}_title", flow=flow)
            cause = f"cause.{question.cause}"
            lines = [self._say(cause) if cause in TEXTS else "", question.message]
            message = "\n".join(filter(None, lines)).strip() or title
            if letter.lane is Lane.REMINDER:
                message = self._say("reminder", message=message)
        else:
            title = question.title or flow
            said = self._say(letter.key, outcome=self._outcome(question), **values)
            message = f"{said}\n{question.message}"
        redact = self._runtime.library.secrets.redact
        return Words(redact(title), redact(message))

    def _outcome(self, question: Question) -> str:
        if question.answer is None:
            return ""
        if question.answer not in question.choices:
            return self._say(f"outcome.{question.answer}")
        choice = self._label(question.answer)
        if question.by:
            return self._say("outcome.chosen_by", name=question.by, choice=choice)
        return self._say("outcome.chosen", choice=choice)

    def _label(self, choice: str) -> str:
        return self._say(_BUTTON_TEXTS.get(choice, f"choice.{choice}"))

    def _entry(self, letter: Letter, words: Words, asked: Question | None) -> dict[str, Any]:
        """It has no buttons, and every user can read it. So it never holds the secret."""
        paragraphs = [_as_markdown(words.message)]
        if asked and asked.approvers:
            paragraphs.append(self._say("answer_in_panel"))
        elif asked:
            choices = " | ".join(asked.choices)
            command = f"resolve {asked.id} {choices}" if asked.cause else f"approve {asked.id}"
            paragraphs.append(self._say("how_to_answer", command=f"`ripresa {command}`"))
        if undelivered := letter.values.get("undelivered"):
            key = "undelivered" if undelivered["reason"] else "held_back"
            problem = self._runtime.library.secrets.redact(self._say(key, **undelivered))
            paragraphs.append(_as_markdown(problem))
        message = "\n\n".join(paragraphs)
        return {"notification_id": letter.tag, "title": words.title, "message": message}

    def _push(self, letter: Letter, words: Words, asked: Question | None) -> dict[str, Any]:
        # Android reads `channel`, `importance` and `priority`, and iOS reads `push`.
        data: dict[str, Any] = {"tag": letter.tag, "priority": "high"}
        if letter.quiet:
            data |= {"channel": "Ripresa updates", "importance": "low"}
        else:
            data |= {"channel": "Ripresa", "importance": "high"}
        data["push"] = {"interruption-level": "passive" if letter.quiet else "time-sensitive"}
        whole = _for_a_phone(words.message)
        message = _cut(whole, MAX_MESSAGE_BYTES)
        if asked:
            choices = buttons.page(asked, letter.values.get("turned_by"))
            if message != whole and (asked.step or "").endswith(f"/{APPROVE}/0"):
                # An agent's model could put what it wants unseen at the end of its plan.
                choices = ["denied"]
                message += f"\n{self._say('answer_in_panel')}"
            data["actions"] = [self._button(asked, choice) for choice in choices]
            # Android keeps it until we clear it, so that a tap that got lost can be made again.
            data["sticky"] = "true"
            if letter.lane is not Lane.REMINDER:
                data["alert_once"] = True
        return {
            "title": _cut(_for_a_phone(words.title), MAX_TITLE_BYTES),
            "message": f"“{message}”" if _LIKE_A_COMMAND.fullmatch(message) else message,
            "data": data,
        }

    def _button(self, question: Question, choice: str) -> dict[str, Any]:
        return {
            "action": buttons.action(question, choice),
            "title": self._label(choice),
            "authenticationRequired": choice in question.choices,
            "destructive": choice in _DESTRUCTIVE,
        }


def _for_a_phone(text: str) -> str:
    # Android renders HTML, and iOS would show an escape as it is. This sign suits both.
    return _LIKE_HTML.sub("\N{FULLWIDTH LESS-THAN SIGN}", _CONTROL_CHARACTER.sub(" ", text)).strip()


def _cut(text: str, limit_bytes: int) -> str:
    cut = text.encode()[:limit_bytes].decode(errors="ignore")
    return cut if cut == text else f"{cut}…"


def _as_markdown(text: str) -> str:
    """Each line begins at the margin, because an indented one is code and shows its escapes."""
    return "  \n".join(_MARKDOWN.sub(r"\\\g<0>", line.strip()) for line in text.splitlines())
