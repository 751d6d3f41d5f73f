"""Which files in the flows folder are flows, and what those flows are called."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import PurePath

from ripresa.language.errors import Problem

SECRETS_FILE = "secrets.yaml"
MAX_NAME_CHARACTERS = 100


def is_flow_file(file_name: str) -> bool:
    lower = file_name.lower()
    is_secrets = lower in (SECRETS_FILE, "secrets.yml")
    return lower.endswith((".yaml", ".yml")) and not lower.startswith(".") and not is_secrets


def flow_name(path: PurePath) -> str:
    # A Mac saves "è" as two characters, and a keyboard sends it as one.
    return unicodedata.normalize("NFC", path.stem)


def safe_name(name: str) -> str:
    """The nearest name that can be one level of an MQTT topic."""
    printable = "".join(each if each.isprintable() else "_" for each in name)
    return re.sub(r"[/+#$]", "_", printable)[:MAX_NAME_CHARACTERS] or "_"


def is_safe_name(name: str) -> bool:
    return name == safe_name(name)


def same_name(files: Sequence[PurePath]) -> Problem:
    return Problem(str(files[0]), 1, f"{files[1].name!r} gives a flow of the same name. Keep one.")
