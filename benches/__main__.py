"""Runs the parts that are asked for, and prints their rows as a Markdown table."""

import argparse
import os
import re
import tempfile
from pathlib import Path

from . import backfill, ingest, overhead, queries
from .bench import TARGET, Bench
from .history import History
from .specimens import record_specimens

PARTS = {"overhead": overhead.rows, "ingest": ingest.rows, "backfill": backfill.rows, "queries": queries.rows}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="benches/run", description="All parts take about 40 minutes and 5 GB of disk."
    )
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part; may be repeated")
    parser.add_argument("--logs", type=Path, metavar="FOLDER", help="backfill these logs instead of generated ones")
    parser.add_argument("--rounds", type=int, default=3, help="turns that each contender takes")
    parser.add_argument("--results", type=int, default=10_000_000, help="the size of the large history")
    options = parser.parse_args()
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{len(os.sched_getaffinity(0))} cores, {model[1] if model else 'unknown processor'}\n")
    print("| Measure | Target | playlog | Beside it |\n|---|---|---|---|", flush=True)
    # The system's temporary folder may be in memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(dir=TARGET, prefix="bench-") as folder:
        bench = Bench(Path(folder), options.rounds, options.results, options.logs)
        history = History(record_specimens(bench))
        for name in options.only or PARTS:
            for row in PARTS[name](bench, history):
                print(f"| {' | '.join(row)} |", flush=True)


main()
