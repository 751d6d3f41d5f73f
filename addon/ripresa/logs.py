"""The log: one line for each thing that happened, and no secrets."""

import logging
import re

# Blanking every "a" or "12" would ruin the log and give the secret away.
_SHORTEST_SECRET = 4
_URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)[^\s/]*@")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_secrets: list[str] = []


def hide(*secrets: str) -> None:
    """Keep these out of every later line, tracebacks included."""
    # A secret inside a logged dict or exception appears with Python's escapes.
    spellings = {text for secret in secrets for text in (secret, repr(secret)[1:-1])}
    worth_hiding = {text for text in spellings if len(text) >= _SHORTEST_SECRET}
    # Longest first, or a secret that contains another would be left half visible.
    _secrets[:] = sorted(worth_hiding.union(_secrets), key=len, reverse=True)


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "***")
    return _URL_PASSWORD.sub(r"\1***@", text)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # A line break in a payload must not pass for a line of ours.
        message = _CONTROL_CHARACTER.sub(
            lambda match: repr(match[0])[1:-1], redact(record.getMessage())
        )
        line = f"{self.formatTime(record, '%Y-%m-%d %H:%M:%S')} {record.levelname} {message}"
        if record.exc_info:
            line += "\n" + redact(self.formatException(record.exc_info))
        return line


def set_up_logging(level: str) -> None:
    """Log to standard error. Libraries are heard only when they warn."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("ripresa").setLevel(level.upper())
