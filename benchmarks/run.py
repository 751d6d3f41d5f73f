"""Measures Ripresa beside its peers and prints tables. Start it with script/benchmark."""

import logging
import os
import platform
import sqlite3
import tempfile
from collections import defaultdict
from pathlib import Path

import click

import copy_speed
import home_assistant
import long_runs
import panel
import python_actions
import wide_engine
import wide_tools
import workloads
from report import figure, report
from rig.mosquitto import version as mosquitto_version
from workloads import FULL, QUICK, Bench

MODULES = [
    *(workloads, home_assistant, wide_engine, panel, wide_tools),
    *(long_runs, python_actions, copy_speed),
]
WORKLOADS = {name: workload for module in MODULES for name, workload in module.WORKLOADS.items()}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)))
@click.option("--quick", is_flag=True, help="Smaller sizes, for a first look.")
@click.option("--alone", is_flag=True, help="Leave the peers out.")
@click.option("--peers-python", type=click.Path(path_type=Path), hidden=True)
@click.option(
    "--folder",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=".",
    help="A folder on the disk to measure. Not a tmpfs: syncs cost nothing there.",
)
def main(names, quick, alone, peers_python, folder):
    """Run the named workloads, or all."""
    click.echo(
        f"{platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}; "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, "
        f"Mosquitto {mosquitto_version()}\n"
    )
    # Workloads restart the broker on purpose, which our own clients would complain of.
    logging.getLogger("ripresa").setLevel(logging.ERROR)
    samples = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory(dir=folder, prefix=".benchmark-") as scratch:
        bench = Bench(Path(scratch), None if alone else peers_python, QUICK if quick else FULL)
        for workload in names or WORKLOADS:
            for row, name, value in WORKLOADS[workload](bench):
                click.echo(f"{row.title}: {name} {figure(value)}", err=True)
                samples[row][name].append(value)
    click.echo(report(samples))


if __name__ == "__main__":
    main(prog_name="script/benchmark")
