"""One line in the log for each thing that happened."""

import logging

from ripresa.engine.intents import Notice
from ripresa.language.library import Library

log = logging.getLogger(__name__)

_LEVELS = {
    **dict.fromkeys(("failed", "held", "dropped", "unconfirmed", "alert"), logging.WARNING),
    **dict.fromkeys(("reminder", "recovered"), logging.DEBUG),
}


def log_notice(notice: Notice, library: Library) -> None:
    what, question = notice.event_type.replace("_", " "), notice.question
    if question and question.answer:
        what = f"{question.kind} {question.answer}" + (f" by {question.by}" if question.by else "")
    run = f" (run {notice.run_id})" if notice.run_id else ""
    # One line, whatever a flow or a device put in the message.
    message = f": {' '.join(notice.message.split())[:300]}" if notice.message else ""
    level = _LEVELS.get(notice.event_type, logging.INFO)
    is_full = (notice.event_type, notice.detail.get("code")) == ("dropped", "already_running")
    if is_full and notice.flow in library.flows:
        wanted = library.flows[notice.flow].flow.max_exceeded.upper()
        level = logging.getLevelNamesMapping().get(wanted, logging.DEBUG)
    log.log(level, "%s%s %s%s", notice.flow, run, what, message)
