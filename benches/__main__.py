"""Runs the parts that are asked for, and prints their rows as a Markdown table."""

import argparse
import os
import re
import tempfile
import time
from pathlib import Path

from . import backfill, first_release, fleet, fleet_questions, ingest, masking, overhead, pull, queries, shapes, teams
from .bench import TARGET, Bench, log_detail
from .history import History
from .specimens import record_specimens

PARTS = {
    "pull": pull.rows,
    "overhead": overhead.rows,
    "masking": masking.rows,
    "fleet": fleet.rows,
    "ingest": ingest.rows,
    "backfill": backfill.rows,
    "queries": queries.rows,
    "teams": teams.rows,
    "shapes": shapes.rows,
    "fleet-questions": fleet_questions.rows,
    "first-release": first_release.rows,
}

# Matches a line of /proc/cpuinfo such as "model name : Intel(R) Xeon(R)", and captures the name.
CPU_MODEL = re.compile(r"model name\s*: (.*)")


def parse_arguments() -> argparse.Namespace:
    description = "All parts together take about 70 minutes and 10 GB of disk."
    parser = argparse.ArgumentParser(prog="benches/run", description=description)
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part; may be repeated")
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="backfill these logs instead of generated ones")
    parser.add_argument("--rounds", type=int, default=3, help="how many times each measurement is made")
    parser.add_argument("--results", type=int, default=10_000_000, help="the size of the large history")
    parser.add_argument("--pull-runs", type=int, default=1_000_000, help="the size of the history of ansible-pull")
    return parser.parse_args()


def describe_hardware() -> str:
    cores = len(os.sched_getaffinity(0))
    model = CPU_MODEL.search(Path("/proc/cpuinfo").read_text())
    return f"{cores} cores, {model[1] if model else 'unknown processor'}"


def main() -> None:
    options = parse_arguments()
    print(describe_hardware(), end="\n\n")
    print("| Measure | playlog | Beside it |")
    print("|---|---|---|", flush=True)

    # The system's temporary folder may be in memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(dir=TARGET, prefix="bench-") as folder:
        bench = Bench(Path(folder), options.rounds, options.results, options.pull_runs, options.logs)
        history = History(record_specimens(bench))
        for name in options.only or PARTS:
            started = time.monotonic()
            for row in PARTS[name](bench, history):
                print(f"| {' | '.join(row)} |", flush=True)
            log_detail(f"{name} took {time.monotonic() - started:.0f} s")


main()
