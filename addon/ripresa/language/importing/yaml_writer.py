"""JSON data as YAML that a person can edit, and that reads back the same."""

import io
import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import TaggedScalar
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from ripresa.language.values import SECRET, is_secret

_PLAIN = re.compile(r"(?!(?i:on|off|yes|no|true|false|null)$)[^\W\d][\w ./-]*")


def to_yaml(data: Any) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 1_000_000
    yaml.dump(_styled(data), text)
    return text.getvalue()


def _styled(node: Any) -> Any:
    if is_secret(node):
        return TaggedScalar(node[SECRET], tag=SECRET)
    if isinstance(node, dict):
        return {_styled(key): _styled(item) for key, item in node.items()}
    if isinstance(node, list):
        return [_styled(item) for item in node]
    if not isinstance(node, str) or _PLAIN.fullmatch(node):
        return node
    if "\n" in node and not node[0].isspace() and node.replace("\n", "").isprintable():
        return LiteralScalarString(node)
    return DoubleQuotedScalarString(node)
