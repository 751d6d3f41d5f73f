"""One check for each kind of example. It takes the example and a `Desk`, and raises at a fault."""

import re

from docs.checks import diagrams, files, messages, shell

# An example's language, a pattern for its text, and its check. The first that fits claims it.
KINDS = [
    ("yaml", r"\A# options\n", files.options),
    ("yaml", r"\A# secrets\.yaml\n", files.secrets),
    ("yaml", r"\A# drills/", files.scenario),
    ("yaml", r"\A# profiles/", files.profile),
    ("yaml", r"\A# In Home Assistant\n", files.blueprint_call),
    ("yaml", r"\A(#.*\n)*- ", files.steps),
    ("yaml", r"^(sequence|actions):", files.flow),
    ("python", r"\A# actions/", files.python_actions),
    ("json", r'\A{"ok"', messages.replies),
    ("json", r'\A{"question_id"', messages.relayed_tap),
    ("sh", "", shell.commands),
    ("console", r"\A\$ ", shell.session),
    ("text", "->", diagrams.diagram),
]


def check_for(example):
    for language, pattern, check in KINDS:
        if example.language == language and re.search(pattern, example.text, re.MULTILINE):
            return check
    raise LookupError(f"No check claims the example at {example}. See {__file__}.")
