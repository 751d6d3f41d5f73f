"""The manual's pages, read as a Markdown viewer would, so that no example can hide from a test."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


@dataclass(frozen=True)
class Example:
    page: Path
    line: int
    heading: str
    language: str
    text: str

    @property
    def label(self):
        """The comment on its first line: a file's name, or where the text goes."""
        comment = re.match(r"# (.+)", self.text)
        return comment[1] if comment else ""

    @property
    def file_name(self):
        return self.label if re.fullmatch(r"[\w/]+\.(yaml|py)", self.label) else None

    def __str__(self):
        return f"{self.page.name}:{self.line}"


@cache
def _nodes(page):
    """Every node of the page, with the heading that it stands under."""
    tokens = MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))
    heading, nodes = "", []
    for node in SyntaxTreeNode(tokens).walk(include_self=False):
        if node.type == "heading":
            heading = node.children[0].content
        nodes.append((heading, node))
    return nodes


def examples(page):
    return [
        Example(ROOT / page, node.map[0] + 1, heading, node.info.strip(), node.content)
        for heading, node in _nodes(page)
        if node.type in ("fence", "code_block")
    ]


def example(page, name, language="yaml"):
    """The text of the one example with this label, or under this heading."""
    found = [one for one in examples(page) if one.language == language]
    [text] = [one.text for one in found if name in (one.label, one.heading)]
    return text


def code_spans(page):
    return [node.content for _, node in _nodes(page) if node.type == "code_inline"]


def table(page, heading, first_column=None):
    """The rows under a heading, as lists of cells. `first_column` chooses among its tables."""
    rows = []
    for under, node in _nodes(page):
        if node.type == "table" and under == heading:
            head, *body = (
                [cell.children[0].content for cell in row.children]
                for part in node.children
                for row in part.children
            )
            rows += body if first_column in (None, head[0]) else []
    assert rows, f"{page} has no such table under '{heading}'"
    return rows


def names(rows, column=0):
    """What one column sets as code."""
    return {name for row in rows for name in re.findall(r"`([^`]+)`", row[column])}
