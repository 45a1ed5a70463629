"""Measures runs and histories that are large in one direction, each beside a tenth of its size where that tells."""

import datetime
import subprocess
import time
from collections.abc import Iterator

from .bench import BINARY, Bench, Figures, Row, log_detail
from .databases import Database, each_database
from .fleet_runs import FAILED, FIRST_NIGHT, UNREACHABLE, PlainRun, PlainTask, host_names, night, steps
from .history import History
from .query_paths import LONG_RUN_PATHS
from .runs import Batch
from .sending import median_milliseconds, send_at_once, send_in_order, time_request

WIDE_RUN_HOSTS = 50_000
WIDE_RUN_TASKS = 4
UNREACHABLE_HOSTS = 500
NIGHT_COUNT = 100
LONG_RUN_TASKS = 100_000
PRUNED_RUNS = 50_000
PRUNED_SERIES = 50


def rows(bench: Bench, _: History) -> Iterator[Row]:
    for database in each_database(bench):
        yield wide_run_row(bench, database)
        yield unreachable_row(bench, database)
        yield long_run_row(database)
        yield prune_row(bench, database)


def growth_row(measure: str, figures: dict[str, Figures], unit: str) -> Row:
    small = figures["small"][unit]
    large = figures["large"][unit]
    return Row(measure, f"{large / small:.1f} times", f"{large:.3g} {unit} against {small:.3g}")


def wide_run_row(bench: Bench, database: Database) -> Row:
    def measure(batches: list[Batch]) -> Figures:
        location = database.new()
        with database.serve(location) as daemon:
            before = daemon.cpu_seconds() + database.cpu_seconds()
            send_in_order(daemon, batches)
            seconds = daemon.cpu_seconds() + database.cpu_seconds() - before
        # Autovacuum would otherwise work on this database during the next measurement.
        database.remove(location)
        return {"s": seconds}

    small = list(PlainRun(FIRST_NIGHT, host_names(WIDE_RUN_HOSTS // 10), steps(WIDE_RUN_TASKS)).batches(500))
    large = list(PlainRun(FIRST_NIGHT, host_names(WIDE_RUN_HOSTS), steps(WIDE_RUN_TASKS)).batches(500))
    figures = bench.alternate({"small": lambda: measure(small), "large": lambda: measure(large)})
    return growth_row(f"{database.name}: CPU to record a run of 50,000 hosts, against 5,000", figures, "s")


def unreachable_nights(count: int) -> Iterator[Batch]:
    hosts = host_names(UNREACHABLE_HOSTS + 20)
    first = PlainTask("Gathering Facts", exceptions=dict.fromkeys(hosts[:UNREACHABLE_HOSTS], UNREACHABLE))
    for number in range(count):
        yield from PlainRun(night(number), hosts, [first, *steps(10)]).batches()


def unreachable_row(bench: Bench, database: Database) -> Row:
    few = database.new()
    many = database.new()
    with database.serve(few) as small, database.serve(many) as large:
        send_in_order(small, unreachable_nights(NIGHT_COUNT // 10))
        send_in_order(large, unreachable_nights(NIGHT_COUNT))
        database.settle(few)
        database.settle(many)
        figures = bench.alternate(
            {
                "small": lambda: {"ms": median_milliseconds(small, "/runs/last")},
                "large": lambda: {"ms": median_milliseconds(large, "/runs/last")},
            }
        )
    measure = f"{database.name}: a run's page, with 500 hosts unreachable for 100 nights, against 10"
    return growth_row(measure, figures, "ms")


def long_runs() -> Iterator[Batch]:
    hosts = host_names(1)
    yield from PlainRun(night(0), hosts, steps(LONG_RUN_TASKS)).batches()
    failing = PlainTask("Last step", exceptions={hosts[0]: FAILED})
    yield from PlainRun(night(1), hosts, [*steps(LONG_RUN_TASKS - 1), failing]).batches()


def long_run_row(database: Database) -> Row:
    location = database.new()
    with database.serve(location) as daemon:
        send_in_order(daemon, long_runs())
    database.settle(location)

    peaks = {}
    for path in LONG_RUN_PATHS:
        # Each route gets a new daemon, so that the peak is its own.
        with database.serve(location) as daemon:
            milliseconds = time_request(daemon.client(), path)
            peaks[path] = daemon.peak_megabytes()
        log_detail(f"{path}: {milliseconds:.0f} ms, {peaks[path]:.0f} MB")
    highest = max(peaks, key=lambda path: peaks[path])
    measure = f"{database.name}: peak memory of {len(peaks)} routes of a run of 100,000 tasks"
    return Row(measure, f"{peaks[highest]:.0f} MB", f"`{highest}`")


def tiny_runs(count: int) -> Iterator[Batch]:
    """One in twenty fails."""
    hosts = host_names(1)
    for number in range(count):
        task = PlainTask("Ping", exceptions={hosts[0]: FAILED} if number % 20 == 7 else {})
        started = FIRST_NIGHT + datetime.timedelta(minutes=number)
        yield from PlainRun(started, hosts, [task], {"name": f"job {number % PRUNED_SERIES}"}).batches()


def prune_row(bench: Bench, database: Database) -> Row:
    def filled(run_count: int) -> str:
        location = database.new()
        with database.serve(location) as daemon:
            send_at_once(daemon, tiny_runs(run_count))
        database.settle(location)
        return location

    def measure(location: str) -> Figures:
        command = [str(BINARY), "prune", "--dry-run", "--runs-per-series", "10", "--db", location]
        started = time.perf_counter()
        subprocess.run(command, env={"HOME": str(bench.scratch)}, capture_output=True, check=True)
        return {"s": time.perf_counter() - started}

    small = filled(PRUNED_RUNS // 10)
    large = filled(PRUNED_RUNS)
    figures = bench.alternate({"small": lambda: measure(small), "large": lambda: measure(large)})
    return growth_row(f"{database.name}: `prune --dry-run` of 50,000 runs, against 5,000", figures, "s")
