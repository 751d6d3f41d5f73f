"""The actions of research_planner.yaml and research_topic.yaml.

They search the Markdown files in notes/ of the flows folder, where [[name]] links to name.md.
"""

import re
from pathlib import Path

from pydantic import BaseModel, Field

from ripresa import action

NOTES = Path(__file__).parent.parent / "notes"
LINK = re.compile(r"\[\[([^\[\]]+)\]\]")


class Search(BaseModel):
    topic: str = Field(min_length=1)
    max_lines: int = Field(default=5, ge=1)


class Finding(BaseModel):
    topic: str
    lines: list[str]
    # The topics that those lines link to.
    leads: list[str]


class Progress(BaseModel):
    findings: list[Finding]
    rounds_left: int
    breadth: int


class Plan(BaseModel):
    # The `id` of the step to go to.
    next: str
    topics: list[str]


@action(effect="read", cost_units=2, timeout_s=60)
def search_notes(search: Search) -> Finding:
    """The lines of the topic's own note, and then those elsewhere that mention it."""
    topic = search.topic.casefold()
    notes = sorted(NOTES.glob("*.md"), key=lambda note: (note.stem.casefold() != topic, note.name))
    lines = [
        line.strip()
        for note in notes
        for line in note.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        if line.strip() and (note.stem.casefold() == topic or topic in line.casefold())
    ][: search.max_lines]
    return Finding(topic=search.topic, lines=lines, leads=LINK.findall(" ".join(lines)))


@action(effect="read")
def plan_research(progress: Progress) -> Plan:
    """Follows the leads that are new. A model could decide here, under the same budget."""
    known = {finding.topic.casefold() for finding in progress.findings}
    leads = (lead.casefold() for finding in progress.findings for lead in finding.leads)
    topics = [lead for lead in dict.fromkeys(leads) if lead not in known][: progress.breadth]
    return Plan(next="research" if topics and progress.rounds_left else "report", topics=topics)
