"""Measures lists on the history that ansible-pull makes, which has a run for each machine each time."""

import datetime
import random
import statistics
import time
from collections.abc import Iterator

from .bench import Bench, Row, log_detail
from .databases import each_database
from .fleet_runs import FAILED, FIRST_NIGHT, PlainRun, PlainTask, host_names, outcome, steps
from .history import History
from .latency import Parameters
from .query_paths import PULL_PATHS
from .runs import Batch
from .sending import send_at_once, time_request
from .servers import Playlog

HOSTS = host_names(10_000)
RESULTS_PER_RUN = 30
FAILURE_PROBABILITY = 0.01
CHANGE_PROBABILITY = 0.05
REQUESTS_PER_PATH = 9
# PostgreSQL records the runs of one series several times more slowly, so it gets this part of them.
POSTGRES_DIVISOR = 5


def rows(bench: Bench, _: History) -> Iterator[Row]:
    """The small history has one run of each machine."""
    for database in each_database(bench):
        run_count = bench.pull_runs // POSTGRES_DIVISOR if database.postgres else bench.pull_runs
        round_count = run_count // len(HOSTS)
        location = database.new()
        with database.serve(location) as daemon:
            send_at_once(daemon, rounds(range(1)))
            database.settle(location)
            small = latencies(daemon)

            started = time.perf_counter()
            send_at_once(daemon, rounds(range(1, round_count)))
            rate = (round_count - 1) * len(HOSTS) / (time.perf_counter() - started)
            database.settle(location)
            large = latencies(daemon)
        database.remove(location)

        for path in PULL_PATHS:
            log_detail(f"{path}: {large[path]:.1f} ms, and {small[path]:.1f} ms in the small history")
        worst = max(PULL_PATHS, key=lambda path: large[path] - small[path])
        ratio = statistics.median(large[path] / small[path] for path in PULL_PATHS)
        yield Row(
            f"{database.name}: {len(PULL_PATHS)} lists at {run_count:,} runs of ansible-pull, against 10,000",
            f"{ratio:.1f} times as long, at the median",
            f"At worst `{worst}`: {large[worst]:.0f} ms against {small[worst]:.0f}",
        )
        yield Row(f"{database.name}: recording those runs", f"{rate:,.0f} runs/s")


def rounds(numbers: range) -> Iterator[Batch]:
    """Each machine runs every half hour."""
    rng = random.Random(numbers.start)
    usual = steps(RESULTS_PER_RUN - 2)
    written = outcome("changed", dest="/etc/app/app.conf")
    for number in numbers:
        for index, host in enumerate(HOSTS):
            started = FIRST_NIGHT + datetime.timedelta(minutes=30 * (number + index / len(HOSTS)))
            write = PlainTask(
                "Write the settings", exceptions={host: written} if rng.random() < CHANGE_PROBABILITY else {}
            )
            check = PlainTask("Check the disk", exceptions={host: FAILED} if rng.random() < FAILURE_PROBABILITY else {})
            metadata = {"check_mode": False, "controller": host, "user": "root", "git_commit": f"{number // 10:040x}"}
            yield from PlainRun(started, [host], [*usual, write, check], metadata).batches()


def latencies(daemon: Playlog) -> dict[str, float]:
    client = daemon.client()
    chosen: list[Parameters] = [{"host": host} for host in random.Random(9).sample(HOSTS, REQUESTS_PER_PATH)]
    return {path: statistics.median(time_request(client, path.format(**one)) for one in chosen) for path in PULL_PATHS}
