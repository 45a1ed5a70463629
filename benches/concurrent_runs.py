"""Measures the daemon's latency while many runs report at the callback's own pace, and a user lists the history."""

import asyncio
import datetime
import random
import time
from typing import NamedTuple

from .bench import Bench, Figures, p99
from .history import History
from .runs import Batch
from .sending import http_request, read_reply
from .servers import Playlog

RUN_COUNTS = (500, 1000)
BATCHES_PER_RUN = 30
EVENTS_PER_BATCH = 8
BATCH_INTERVAL_SECONDS = 0.5
# A run must have enough results for all its batches. A much larger one would only take longer to make up.
MIN_RUN_RESULTS = BATCHES_PER_RUN * EVENTS_PER_BATCH
MAX_RUN_RESULTS = 800

# All connections are opened in this time, before the first request is due.
CONNECT_SECONDS = 2
# Each run begins with its hosts' facts, which are large, so the runs' starts are spread over this time.
START_SPREAD_SECONDS = 5

LIST_PATHS = ["/api/v1/runs", "/api/v1/results", "/api/v1/hosts", "/api/v1/results?status=changed"]
LIST_REPEATS = 50
LIST_INTERVAL_SECONDS = 0.1


class Latencies(NamedTuple):
    """The milliseconds that each request took."""

    lists: list[float]
    acknowledgements: list[float]


def measure(bench: Bench, batches_by_run: list[list[Batch]]) -> Figures:
    rng = random.Random(5)
    result_count = sum(batch.body.count(b'"type":"result"') for batches in batches_by_run for batch in batches)

    with Playlog(bench.new_folder()) as daemon:
        latencies = asyncio.run(send_all(daemon.port, batches_by_run, rng))
        assert daemon.result_count() == result_count
        return {
            "ack": p99(latencies.acknowledgements),
            "list": p99(latencies.lists),
            "peak": daemon.peak_megabytes(),
            "cores": daemon.cpu_seconds() / (BATCHES_PER_RUN * BATCH_INTERVAL_SECONDS),
        }


def make_batches(history: History) -> list[list[Batch]]:
    """Returns the first batches of each of the runs."""
    rng = random.Random(4)
    started = datetime.datetime.now(datetime.UTC)
    suitable = [
        series
        for series in history.series
        if MIN_RUN_RESULTS <= len(series.hosts) * len(series.tasks) <= MAX_RUN_RESULTS
    ]
    runs = [history.run(rng.choice(suitable), started, rng) for _ in range(max(RUN_COUNTS))]
    return [run.batches(EVENTS_PER_BATCH)[:BATCHES_PER_RUN] for run in runs]


async def send_all(port: int, batches_by_run: list[list[Batch]], rng: random.Random) -> Latencies:
    start = time.monotonic() + CONNECT_SECONDS

    list_requests = [http_request("GET", path, b"") for path in LIST_PATHS] * LIST_REPEATS
    user = send_on_schedule(port, list_requests, start, LIST_INTERVAL_SECONDS)

    senders = []
    for batches in batches_by_run:
        requests = [http_request("POST", batch.path, batch.body) for batch in batches]
        run_start = start + rng.random() * START_SPREAD_SECONDS
        senders.append(send_on_schedule(port, requests, run_start, BATCH_INTERVAL_SECONDS))

    of_user, *of_senders = await asyncio.gather(user, *senders)
    return Latencies(lists=of_user, acknowledgements=[latency for sender in of_senders for latency in sender])


async def send_on_schedule(port: int, requests: list[bytes], start: float, interval: float) -> list[float]:
    """Sends a request at each interval on one connection, and returns the milliseconds that each took.

    A request is timed from when it was due, so that a daemon which falls behind cannot hide it.
    """
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    latencies = []
    for index, request in enumerate(requests):
        due = start + index * interval
        await asyncio.sleep(due - time.monotonic())
        writer.write(request)
        await read_reply(reader)
        latencies.append((time.monotonic() - due) * 1000)
    writer.close()
    return latencies
