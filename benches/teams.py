"""Measures a small team's lists on a daemon of its own, and on one whose history is nearly all another team's."""

import random
import statistics
import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from .bench import BINARY, Bench, Row, log_detail
from .databases import Database, each_database
from .history import History
from .latency import Parameters, store_runs
from .query_paths import TEAM_PATHS
from .sending import medians_in_turns
from .servers import Playlog

SMALL_TEAM_RESULTS = 40_000
# The other team has this part of the large history's size.
LARGE_TEAM_DIVISOR = 5
REQUESTS_PER_ROUND = 7


class Slowdown(NamedTuple):
    ratio: float
    path: str
    alone_ms: float
    shared_ms: float


def rows(bench: Bench, history: History) -> Iterator[Row]:
    for database in each_database(bench):
        yield measure(bench, history, database)


def measure(bench: Bench, history: History, database: Database) -> Row:
    alone_db = database.new()
    shared_db = database.new()
    other_results = bench.results // LARGE_TEAM_DIVISOR
    with database.serve(alone_db) as alone, database.serve(shared_db) as shared:
        # The other team's runs are newer, so a list that ignored the team's index would have to pass them all.
        alone.token = create_token(alone_db, "small")
        parameters = store_runs(alone, history.runs(SMALL_TEAM_RESULTS, seed=0))
        small_token = create_token(shared_db, "small")
        shared.token = small_token
        store_runs(shared, history.runs(SMALL_TEAM_RESULTS, seed=0))
        shared.token = create_token(shared_db, "large")
        store_runs(shared, history.runs(other_results, seed=1))
        shared.token = small_token
        database.settle(alone_db)
        database.settle(shared_db)

        chosen = random.Random(7).choices(parameters, k=REQUESTS_PER_ROUND * bench.rounds)
        slowdowns = [compare(alone, shared, path, chosen) for path in TEAM_PATHS]

    worst = max(slowdowns)
    return Row(
        f"A small team's {len(slowdowns)} lists beside {other_results:,} results of another's, on {database.name}",
        f"{statistics.median(slowdown.ratio for slowdown in slowdowns):.2f} times as long as alone, at the median",
        f"At worst {worst.ratio:.2f} times: `{worst.path}`, {worst.shared_ms:.1f} against {worst.alone_ms:.1f} ms",
    )


def create_token(db: str, team: str) -> str:
    command = [str(BINARY), "token", "create", team, "--team", team, "--scope", "admin", "--db", db]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def compare(alone: Playlog, shared: Playlog, path: str, chosen: list[Parameters]) -> Slowdown:
    paths = [path.format(**parameters) for parameters in chosen]
    alone_ms, shared_ms = medians_in_turns([alone, shared], paths)
    log_detail(f"{path}: {alone_ms:.1f} ms alone, and {shared_ms:.1f} ms beside the other team")
    return Slowdown(shared_ms / alone_ms, path, alone_ms, shared_ms)
