"""Home Assistant's ways to name entities."""

import re
from typing import Any

from ripresa.language.scalars import as_list

# What Home Assistant's editor writes for an entity, so that renaming it breaks nothing.
REGISTRY_ID = re.compile(r"[0-9a-f]{32}")


def entity_names(given: Any) -> list[str]:
    """From one name, a list, or names between commas."""
    names = given.split(",") if isinstance(given, str) else as_list(given)
    return [str(name).strip().lower() for name in names]


def names_a_group(target: dict[str, Any]) -> bool:
    """Home Assistant hands a call for `group.x` to its members, and not to the group."""
    return any(name.startswith("group.") for name in entity_names(target.get("entity_id")))
