"""Stores runs, and times requests about them."""

import random
import statistics
import urllib.parse
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from .bench import Row, log_detail, p99
from .query_paths import RequestGroup
from .runs import Batch, Run
from .sending import do_while_making, time_request
from .servers import Playlog

REQUESTS_PER_PATH = 100
# A slow request is made fewer times.
MAX_MILLISECONDS_PER_PATH = 3000
EVENTS_PER_BATCH = 1000
# Values for the placeholders of a path, taken from one stored run.
Parameters = dict[str, object]


class PathLatency(NamedTuple):
    milliseconds: float
    path: str


def store_runs(daemon: Playlog, runs: Iterable[Run]) -> list[Parameters]:
    """Stores the runs in order, and returns parameters for requests about each."""
    client = daemon.client()
    rng = random.Random(5)
    all_parameters = []
    latest_by_playbook: dict[str, int] = {}

    def store(run: Run, batches: list[Batch]) -> None:
        for batch in batches:
            client.request(batch.path, batch.body)
        run_id = client.json(f"/api/v1/runs/{run.uuid}")["id"]
        previous_id = latest_by_playbook.get(run.series.playbook, run_id)
        latest_by_playbook[run.series.playbook] = run_id
        all_parameters.append({"run": run_id, "previous_run": previous_id, **random_parameters(run, rng)})

    do_while_making(partial(store, run, run.batches(EVENTS_PER_BATCH)) for run in runs)
    return all_parameters


def random_parameters(run: Run, rng: random.Random) -> Parameters:
    return {
        "result": rng.randint(1, run.result_count),
        "host": rng.choice(run.series.hosts),
        "task": urllib.parse.quote(rng.choice(run.series.tasks).name),
        "playbook": run.series.playbook,
        "day": run.started.date(),
        "number": rng.getrandbits(16),
    }


def slowest_row(history_name: str, daemon: Playlog, group: RequestGroup, parameters: list[Parameters]) -> Row:
    latencies = [p99_latency(daemon, path, parameters) for path in group.paths]
    slowest = max(latencies)
    return Row(
        f"{history_name}: {group.name}, p99 of {len(latencies)} requests",
        f"{statistics.median(latency.milliseconds for latency in latencies):.1f} ms at the median",
        f"At worst `{slowest.path}`: {slowest.milliseconds:.0f} ms",
    )


def p99_latency(daemon: Playlog, path: str, all_parameters: list[Parameters]) -> PathLatency:
    client = daemon.client()
    chosen = random.Random(6).choices(all_parameters, k=REQUESTS_PER_PATH)
    latencies: list[float] = []
    for parameters in chosen:
        latencies.append(time_request(client, path.format(**parameters)))
        if sum(latencies) > MAX_MILLISECONDS_PER_PATH:
            break
    log_detail(f"{path}: median {statistics.median(latencies):.1f} ms, p99 {p99(latencies):.1f} ms")
    return PathLatency(p99(latencies), path)
