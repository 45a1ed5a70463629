"""Lets release 0.1.0 take turns with this build, and migrates a large history from it."""

import shutil
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from . import backfill, ingest
from .bench import BINARY, FIRST_RELEASE, Bench, Figures, Row, log_detail
from .history import History
from .latency import Parameters, store_runs
from .processes import measure_command
from .query_paths import LISTS
from .sending import medians_in_turns
from .servers import Playlog, stored_bytes

LISTED_RESULTS = 400_000
REQUESTS_PER_ROUND = 7


def rows(bench: Bench, history: History) -> Iterator[Row]:
    yield ingest_row(bench, history)
    yield from backfill_rows(bench, history)
    yield from list_rows(bench, history)
    yield migration_row(bench, history)


def share_row(measure: str, figures: dict[str, Figures], name: str) -> Row:
    now = figures["now"][name]
    first = figures["first"][name]
    return Row(f"Against 0.1.0: {measure}", f"{now / first:.2f} times", f"{now:,.0f} against {first:,.0f}")


def in_turns(bench: Bench, measure: Callable[[Path], Figures]) -> dict[str, Figures]:
    return bench.alternate({"now": partial(measure, BINARY), "first": partial(measure, FIRST_RELEASE)})


def ingest_row(bench: Bench, history: History) -> Row:
    workload = ingest.Workload(history)
    figures = in_turns(bench, lambda binary: ingest.measure_playlog(bench, workload, binary=binary))
    return share_row("results recorded a second", figures, "rate")


def backfill_rows(bench: Bench, history: History) -> Iterator[Row]:
    logs = [run.console_text() for run in history.runs(backfill.GENERATED_RESULTS)]
    log = backfill.write_repeated(logs, backfill.USUAL_LOG_BYTES, bench.new_folder())

    def measure(binary: Path) -> Figures:
        figures = backfill.measure_import(bench, log, binary)
        return {"rate": figures["results"] / figures["seconds"], "disk": figures["bytes"] / figures["results"]}

    figures = in_turns(bench, measure)
    yield share_row("results imported a second", figures, "rate")
    yield share_row("bytes of disk per imported result", figures, "disk")


def list_rows(bench: Bench, history: History) -> Iterator[Row]:
    paths = [f"/api/v1/{path}" for path in LISTS.split() if "{fleet" not in path]
    with Playlog(bench.new_folder()) as now, Playlog(bench.new_folder(), binary=FIRST_RELEASE) as first:
        parameters = store_runs(now, history.runs(LISTED_RESULTS))
        store_runs(first, history.runs(LISTED_RESULTS))
        chosen = parameters[-REQUESTS_PER_ROUND * bench.rounds :]
        ratios = {path: latency_ratio(now, first, path, chosen) for path in paths}
        disk = {
            "now": {"disk": stored_bytes(now.database_file) / LISTED_RESULTS},
            "first": {"disk": stored_bytes(first.database_file) / LISTED_RESULTS},
        }

    worst = max(paths, key=lambda path: ratios[path])
    yield Row(
        f"Against 0.1.0: the time of {len(paths)} lists",
        f"{statistics.median(ratios.values()):.2f} times, at the median",
        f"At worst `{worst}`: {ratios[worst]:.1f} times",
    )
    yield share_row("bytes of disk per recorded result", disk, "disk")


def latency_ratio(now: Playlog, first: Playlog, path: str, chosen: list[Parameters]) -> float:
    paths = [path.format(**parameters) for parameters in chosen]
    now_ms, first_ms = medians_in_turns([now, first], paths)
    log_detail(f"{path}: {now_ms:.1f} ms, and {first_ms:.1f} ms in 0.1.0")
    return now_ms / first_ms


def migration_row(bench: Bench, history: History) -> Row:
    folder = bench.new_folder()
    with Playlog(folder, binary=FIRST_RELEASE) as first:
        store_runs(first, history.runs(bench.results))

    figures = measure_command([BINARY, "migrate", "--db", first.database_file], folder)
    shutil.rmtree(folder)
    measure = f"Migrating {bench.results / 1_000_000:g} million results from 0.1.0"
    return Row(measure, f"{figures['seconds']:.0f} s, {figures['peak']:.0f} MB")
