"""Samples as Markdown tables: beside the peers, at two sizes, and the rest."""

import re
import statistics
from collections import defaultdict

from workloads import PEERS, RIPRESA

NUMBER = re.compile(r"(\d(?:[\d,]*\d)?)")


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def report(samples):
    """`samples` has, for each row, a list of values by contender."""
    raced, by_wording = [], defaultdict(list)
    for row, by_name in samples.items():
        medians = {name: statistics.median(values) for name, values in by_name.items()}
        if len(medians) > 1:
            raced.append(_race(row, medians))
        else:
            by_wording[NUMBER.sub("", row.title)].append((row, medians[RIPRESA]))
    grown = [_growth(*rows) for rows in by_wording.values() if len(rows) == 2]
    alone = [
        [row.title, figure(value), row.target]
        for rows in by_wording.values()
        if len(rows) != 2
        for row, value in rows
    ]
    tables = [
        (["Workload", RIPRESA, *PEERS, "Against the better peer", "Target"], raced),
        (["Workload", RIPRESA, "Target"], alone),
        (["Workload", "Usual size", "Ten times that", "Growth"], grown),
    ]
    return "\n\n".join(_table(head, lines) for head, lines in tables if lines)


def _race(row, medians):
    ours, theirs = medians[RIPRESA], [medians[name] for name in PEERS]
    lead = ours / max(theirs) if row.higher_is_better else min(theirs) / ours
    return [row.title, *map(figure, [ours, *theirs]), f"{lead:.1f}x", row.target]


def _growth(usual, large):
    parts = zip(NUMBER.split(usual[0].title), NUMBER.split(large[0].title), strict=True)
    title = "".join(one if one == other else f"{one} / {other}" for one, other in parts)
    growth = f"{large[1] / usual[1]:.1f}x" if usual[1] > 0 else ""
    return [title, figure(usual[1]), figure(large[1]), growth]


def _table(head, lines):
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [head, ["---"] * len(head), *lines])
