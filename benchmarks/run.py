"""Measures Ripresa beside its peers and prints a table. Start it with script/benchmark."""

import os
import platform
import sqlite3
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

import click

from rig.mosquitto import version as mosquitto_version
from workloads import FULL, PEERS, QUICK, RIPRESA, WORKLOADS, Bench


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(samples):
    names = [RIPRESA, *PEERS]
    lines = [["Workload", *names, "Against the best peer", "Target"], ["---"] * (len(names) + 3)]
    for row, by_name in samples.items():
        medians = {name: statistics.median(values) for name, values in by_name.items()}
        ours = medians[RIPRESA]
        ratios = [
            ours / medians[name] if row.higher_is_better else medians[name] / ours
            for name in PEERS
            if name in medians
        ]
        figures = [figure(medians[name]) if name in medians else "" for name in names]
        lines.append([row.title, *figures, f"{min(ratios):.1f}x" if ratios else "", row.target])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


@click.command()
@click.argument("workloads", nargs=-1, type=click.Choice(list(WORKLOADS)))
@click.option("--quick", is_flag=True, help="Smaller sizes, for a first look.")
@click.option("--alone", is_flag=True, help="Leave the peers out.")
@click.option("--peers-python", type=click.Path(path_type=Path), hidden=True)
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="A folder on the disk to measure. Not a tmpfs: syncs cost nothing there.",
)
def main(workloads, quick, alone, peers_python, folder):
    """Run the named workloads, or all."""
    click.echo(
        f"{platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, "
        f"Mosquitto {mosquitto_version()}\n"
    )
    samples = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory(dir=folder, prefix=".benchmark-") as scratch:
        bench = Bench(Path(scratch), None if alone else peers_python, QUICK if quick else FULL)
        for workload in workloads or WORKLOADS:
            for row, name, value in WORKLOADS[workload](bench):
                click.echo(f"{row.title}: {name} {figure(value)}", err=True)
                samples[row][name].append(value)
    click.echo(table(samples))


if __name__ == "__main__":
    main(prog_name="script/benchmark")
