"""Measures the questions about a fleet's state, on a history of nightly runs over 10,000 hosts."""

import random
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from .bench import Bench, Row, log_detail
from .databases import Database, each_database
from .fleet_runs import (
    FAILED,
    HOSTS_PER_RACK,
    UNREACHABLE,
    Outcome,
    PlainRun,
    PlainTask,
    host_names,
    night,
    outcome,
    rack_of,
    steps,
)
from .history import History
from .latency import Parameters, slowest_row
from .query_paths import FLEET_GROUPS, INSIGHT_PATHS
from .runs import Batch
from .sending import send_in_order, time_request
from .specimens import Specimen

HOSTS = host_names(10_000)
TASK_COUNT = 20
RETIRED_HOSTS = HOSTS[::50]
FAILING_HOSTS_PER_NIGHT = 50
DRY_RUN_INTERVAL = 5
# Real facts are large, so making them up for every night would take longer than all the rest.
NIGHTS_WITH_FACTS = 2
READER_COUNT = 8


def rows(bench: Bench, history: History) -> Iterator[Row]:
    for database in each_database(bench):
        location = database.new()
        with database.serve(location) as daemon:
            send_in_order(daemon, nights(bench.results, history.gathered_facts))
        database.settle(location)

        size = f"{database.name}, 10,000 hosts and {bench.results / 1_000_000:g} million results"
        with database.serve(location) as daemon:
            for group in FLEET_GROUPS:
                yield slowest_row(size, daemon, group, parameters())
        yield insights_row(database, location)
        database.remove(location)


def parameters() -> list[Parameters]:
    return [{"host": host, "rack": rack_of(host)} for host in HOSTS[::HOSTS_PER_RACK]]


def nights(result_count: int, facts: Specimen) -> Iterator[Batch]:
    rng = random.Random(8)
    night_count = result_count // (len(HOSTS) * TASK_COUNT)
    for number in range(night_count):
        nights_left = night_count - 1 - number
        first = PlainTask("Gathering Facts", "ansible.builtin.gather_facts")
        gathered = {}
        if 0 < nights_left <= NIGHTS_WITH_FACTS:
            gathered = {host: Outcome("ok", facts.vary(rng)) for host in HOSTS}
        first.exceptions = gathered | dict.fromkeys(RETIRED_HOSTS, UNREACHABLE)

        is_dry = nights_left % DRY_RUN_INTERVAL == 0
        metadata = {"check_mode": is_dry, "git_commit": f"{number:040x}", "environment": "production"}
        tasks = [first, *changing_tasks(rng)]
        tasks += steps(TASK_COUNT - len(tasks))
        yield from PlainRun(night(number), HOSTS, tasks, metadata).batches()


def changing_tasks(rng: random.Random) -> list[PlainTask]:
    """One task changes every host each night, one a twentieth of them, and one fails on a few."""
    written = outcome("changed", dest="/etc/app/app.conf", checksum=f"{rng.getrandbits(160):040x}")
    return [
        PlainTask("Refresh the cache", "ansible.builtin.command", outcome("changed", cmd=["refresh"], rc=0)),
        PlainTask("Write the settings", exceptions=dict.fromkeys(rng.sample(HOSTS, len(HOSTS) // 20), written)),
        PlainTask("Check the disk", exceptions=dict.fromkeys(rng.sample(HOSTS, FAILING_HOSTS_PER_NIGHT), FAILED)),
    ]


def insights_row(database: Database, location: str) -> Row:
    with database.serve(location) as daemon, ThreadPoolExecutor(READER_COUNT) as readers:
        alone = [time_request(daemon.client(), path) for path in INSIGHT_PATHS]
        paths = INSIGHT_PATHS * (READER_COUNT // len(INSIGHT_PATHS))
        together = list(readers.map(lambda path: time_request(daemon.client(), path), paths))
        log_detail(f"insights alone: {alone}, together: {together}")
        return Row(
            f"{database.name}, 10,000 hosts: eight readers of insights at once",
            f"{daemon.peak_megabytes():.0f} MB, {statistics.median(together):.0f} ms each",
            f"One reader: {min(alone):.0f} to {max(alone):.0f} ms",
        )
