"""Measures lists, searches, pages and reports: beside ARA on a small history, and alone on one that grows large."""

import datetime
import random
import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from . import ara_history
from .bench import Bench, Row, log_detail
from .history import FIRST_YEAR, History
from .latency import (
    Parameters,
    PathLatency,
    p99_latency,
    store_runs,
)
from .query_paths import BESIDE_ARA_GROUPS, LARGE_HISTORY_GROUPS, EquivalentPaths
from .sending import time_request
from .servers import Ara, Playlog, Server, stored_bytes

BESIDE_ARA_RESULTS = 200_000
BESIDE_ARA_REQUESTS_PER_ROUND = 3


class MedianLatencies(NamedTuple):
    """Both are in milliseconds."""

    playlog: float
    ara: float


class HistoryFigures(NamedTuple):
    """What was measured on a history of one size."""

    slowest_by_group: dict[str, PathLatency]
    peak_megabytes: float
    bytes_per_result: float


def rows(bench: Bench, history: History) -> Iterator[Row]:
    yield from rows_beside_ara(bench, history)
    yield from large_history_rows(bench, history)


def rows_beside_ara(bench: Bench, history: History) -> Iterator[Row]:
    with Playlog(bench.new_folder()) as ours, Ara(bench.new_folder()) as theirs:
        parameters = store_runs(ours, history.runs(BESIDE_ARA_RESULTS))
        ara_history.fill(theirs.database_file, history.runs(BESIDE_ARA_RESULTS))

        request_count = BESIDE_ARA_REQUESTS_PER_ROUND * bench.rounds
        chosen = [random.Random(seed).choice(parameters) for seed in range(request_count)]
        for name, group in BESIDE_ARA_GROUPS.items():
            medians = [compare_latency(ours, theirs, paths, chosen) for paths in group]
            yield comparison_row(name, medians)


def compare_latency(ours: Playlog, theirs: Ara, paths: EquivalentPaths, chosen: list[Parameters]) -> MedianLatencies:
    our_latencies = []
    their_latencies = []
    for parameters in chosen:
        our_latencies.append(time_warm_request(ours, paths.playlog.format(**parameters)))
        their_latencies.append(time_warm_request(theirs, paths.ara.format(**parameters)))

    medians = MedianLatencies(statistics.median(our_latencies), statistics.median(their_latencies))
    log_detail(f"{paths.playlog}: {medians.playlog:.1f} ms, and ARA {medians.ara:.0f} ms")
    return medians


def comparison_row(group_name: str, medians: list[MedianLatencies]) -> Row:
    ours = [pair.playlog for pair in medians]
    theirs = [pair.ara for pair in medians]
    ratios = [pair.ara / pair.playlog for pair in medians]
    return Row(
        f"At 200,000 results: {group_name}, medians of {len(medians)}",
        f"{min(ours):.1f} to {max(ours):.1f} ms",
        f"ARA: {min(theirs):.0f} to {max(theirs):.0f} ms, "
        f"{min(ratios):.0f} to {max(ratios):.0f} times slower (median {statistics.median(ratios):.0f})",
    )


def large_history_rows(bench: Bench, history: History) -> Iterator[Row]:
    """Measures one database twice: at a tenth of its final size, and at the end."""
    small_size = bench.results // 10
    growing = GrowingHistory(bench.new_folder(), history)
    growing.grow_to(small_size, seed=0)
    small = growing.measure()
    growing.grow_to(bench.results, seed=1)
    large = growing.measure()

    at_large = f"At {bench.results / 1_000_000:g} million results"
    at_small = f"At {small_size / 1_000_000:g} million"
    for group in LARGE_HISTORY_GROUPS:
        slowest = large.slowest_by_group[group.name]
        yield Row(
            f"{at_large}: {group.name}, the highest p99 of {len(group.paths)}",
            f"{slowest.milliseconds:.1f} ms, `{slowest.path}`",
            f"{at_small}: {small.slowest_by_group[group.name].milliseconds:.1f} ms",
        )
    yield Row(
        f"{at_large}: peak memory while answering",
        f"{large.peak_megabytes:.0f} MB",
        f"{at_small}: {small.peak_megabytes:.0f} MB",
    )
    yield Row(
        f"{at_large}: disk per result",
        f"{large.bytes_per_result:.0f} bytes",
        f"{at_small}: {small.bytes_per_result:.0f} bytes",
    )


class GrowingHistory:
    """A database that is filled in stages, and measured after each."""

    def __init__(self, folder: Path, history: History) -> None:
        self.folder = folder
        self.history = history
        self.result_count = 0
        self.parameters: list[Parameters] = []

    def grow_to(self, result_count: int, seed: int) -> None:
        """Adds a run of the whole fleet that succeeds, one that fails, and then ordinary runs up to that size."""
        fleet = self.history.fleet
        started = datetime.datetime(FIRST_YEAR + seed, 1, 1, tzinfo=datetime.UTC)
        a_minute_later = started + datetime.timedelta(minutes=1)
        succeeded = self.history.run(fleet, started, random.Random(2 * seed), failure_probability=0)
        failed = self.history.run(fleet, a_minute_later, random.Random(2 * seed + 1), failure_probability=1)

        remaining = result_count - self.result_count - succeeded.result_count - failed.result_count
        with Playlog(self.folder) as daemon:
            store_runs(daemon, [succeeded, failed])
            # The seed is also a year, so the ordinary runs come after the fleet's.
            self.parameters += store_runs(daemon, self.history.runs(remaining, seed + 10))
        self.result_count = result_count

        rng = random.Random(seed)
        for parameters in self.parameters:
            parameters["fleet"] = failed.uuid
            parameters["fleet_host"] = rng.choice(fleet.hosts)

    def measure(self) -> HistoryFigures:
        # The daemon is a new one, so its peak memory is that of answering and not that of ingest.
        with Playlog(self.folder) as daemon:
            slowest = {}
            for group in LARGE_HISTORY_GROUPS:
                slowest[group.name] = max(p99_latency(daemon, path, self.parameters) for path in group.paths)
            bytes_per_result = stored_bytes(daemon.database_file) / self.result_count
            return HistoryFigures(slowest, daemon.peak_megabytes(), bytes_per_result)


def time_warm_request(server: Server, path: str) -> float:
    """Makes the request twice and times the second, so that connecting and cold caches do not count."""
    client = server.client()
    client.request(path)
    return time_request(client, path)
