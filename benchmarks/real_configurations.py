"""How many real automations and scripts load as flows, with their text unchanged.

    python benchmarks/real_configurations.py CONFIGURATION_FOLDER...

Each one's lines are cut out of its file, as someone would who pastes it into a flow.
"""

import argparse
import re
from collections import Counter
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, SequenceNode

from ripresa.language.definition import Definition, load_text
from ripresa.language.errors import FlowError

NOT_HOME_ASSISTANT = {"blueprints", "custom_components", "esphome", ".github", "appdaemon"}
# Template entities have triggers and actions too.
ENTITY_KEYS = {"sensor", "binary_sensor", "image", "weather", "number", "select", "switch"}


def entries(node, label="", depth=0):
    if isinstance(node, SequenceNode):
        for item in node.value:
            yield from entries(item, label, depth + 1)
    elif isinstance(node, MappingNode):
        keys = {str(key.value) for key, _ in node.value}
        is_automation = keys & {"trigger", "triggers"} and keys & {"action", "actions"}
        if (
            (is_automation and not keys & ENTITY_KEYS)
            or "use_blueprint" in keys
            or ("sequence" in keys and label in ("", "script") and depth <= 1)
        ):
            yield node
        else:
            for key, value in node.value:
                if re.match(r"(automation|script)( |$)", str(key.value)):
                    yield from entries(value, key.value.split()[0], 0)
                elif key.value in ("homeassistant", "packages") or label == "packages":
                    yield from entries(value, key.value, 0)
                elif depth == 0 and isinstance(value, MappingNode):
                    yield from entries(value, label, 1)


def pasted(folder, counts):
    for path in sorted(folder.rglob("*.yaml")):
        if not path.is_file() or NOT_HOME_ASSISTANT & set(path.relative_to(folder).parts):
            continue
        try:
            text = path.read_text(encoding="utf-8-sig")
            root = YAML(typ="safe", pure=True).compose(text)
        except (YAMLError, UnicodeDecodeError):
            counts["files that are not YAML"] += 1
            continue
        for node in entries(root):
            start, end = node.start_mark, node.end_mark
            yield path, "\n" * start.line + " " * start.column + text[start.index : end.index]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--failures", action="store_true", help="print each error")
    arguments = parser.parse_args()
    total = Counter()
    for folder in arguments.folders:
        counts = Counter()
        for path, text in pasted(folder, counts):
            if re.search(r"^\s*use_blueprint:", text, re.MULTILINE):
                counts["blueprint instances"] += 1
                continue
            try:
                definition = load_text("pasted", text, file=str(path))
            except FlowError as error:
                elsewhere = re.search(r"'!include|no anchor", str(error))
                counts["refer to other text" if elsewhere else "refused"] += 1
                if arguments.failures:
                    print(error)
            else:
                stored = Definition.from_document("pasted", definition.document)
                counts["load" if stored.flow == definition.flow else "change when stored"] += 1
        print(f"{folder.name}: {dict(counts)}")
        total += counts
    bodies = total.total() - total["blueprint instances"] - total["files that are not YAML"]
    print(f"all: {dict(total)}\n{total['load']} of {bodies} load: {total['load'] / bodies:.2%}")


if __name__ == "__main__":
    main()
