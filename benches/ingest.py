"""Measures durable ingest over HTTP: a few senders at full speed, and then many runs at the callback's own pace."""

import json
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

from support.postgres import Postgres

from . import concurrent_runs
from .ara_history import ara_outcome
from .bench import BINARY, Bench, Figures, Row
from .history import History
from .runs import Batch, Run
from .servers import Ara, Client, Playlog, Server

SENDER_COUNT = 8
RESULT_COUNT = 400_000
EVENTS_PER_BATCH = 500
# ARA would need half an hour for all the results, so it gets as many as it can store in this time.
ARA_SECONDS = 8

Job = TypeVar("Job")


class Workload:
    def __init__(self, history: History) -> None:
        self.runs = list(history.runs(RESULT_COUNT))
        self.result_count = sum(run.result_count for run in self.runs)
        self.batches_by_run = [run.batches(EVENTS_PER_BATCH) for run in self.runs]

    def json_bytes_per_result(self) -> float:
        json_bytes = sum(len(batch.body) for batches in self.batches_by_run for batch in batches)
        return json_bytes / self.result_count


def rows(bench: Bench, history: History) -> Iterator[Row]:
    workload = Workload(history)
    with Postgres() as postgres:
        figures = bench.alternate(
            {
                "sqlite": lambda: measure_playlog(bench, workload),
                "ara": lambda: measure_ara(bench, workload.runs),
                "postgres": lambda: measure_playlog(bench, workload, postgres.new_database()),
            }
        )

    ours = figures["sqlite"]
    ara = figures["ara"]
    yield Row(
        f"Durable ingest, 8 senders, {workload.json_bytes_per_result():.0f} bytes of JSON a result",
        f"{ours['rate']:,.0f} results/s",
        f"ARA: {ara['rate']:.0f}/s, {ours['rate'] / ara['rate']:,.0f} times slower",
    )
    yield Row("The same on PostgreSQL", f"{figures['postgres']['rate']:,.0f} results/s")

    yield Row("Daemon's memory, idle", f"{ours['idle']:.0f} MB", f"ARA: {ara['idle']:.0f} MB")
    yield Row("Its peak under that ingest", f"{ours['peak']:.0f} MB", f"ARA: {ara['peak']:.0f} MB")
    yield from concurrent_rows(bench, history)


def concurrent_rows(bench: Bench, history: History) -> Iterator[Row]:
    batches_by_run = concurrent_runs.make_batches(history)
    for count in concurrent_runs.RUN_COUNTS:
        busy = bench.repeat(partial(concurrent_runs.measure, bench, batches_by_run[:count]))
        yield Row(
            f"{count:,} runs at once, 2 batches a second each: p99 of acknowledgements",
            f"{busy['ack']:.0f} ms",
            f"Lists meanwhile: {busy['list']:.0f} ms. The daemon: {busy['cores']:.1f} cores, {busy['peak']:.0f} MB",
        )


def measure_playlog(bench: Bench, workload: Workload, db: str | None = None, binary: Path = BINARY) -> Figures:
    folder = bench.new_folder()
    with Playlog(folder, db, binary) as daemon:
        idle = daemon.resident_megabytes()
        seconds = send_in_parallel(daemon, workload.batches_by_run, send_to_playlog)
        assert daemon.result_count() == workload.result_count
        peak = daemon.peak_megabytes()
    shutil.rmtree(folder)
    return {"rate": workload.result_count / seconds, "idle": idle, "peak": peak}


def measure_ara(bench: Bench, runs: list[Run]) -> Figures:
    with Ara(bench.new_folder()) as daemon:
        idle = daemon.resident_megabytes()
        deadline = time.monotonic() + ARA_SECONDS
        seconds = send_in_parallel(daemon, runs[:SENDER_COUNT], lambda client, run: send_to_ara(client, run, deadline))
        return {"rate": daemon.result_count() / seconds, "idle": idle, "peak": daemon.peak_megabytes()}


def send_in_parallel(server: Server, jobs: list[Job], send: Callable[[Client, Job], None]) -> float:
    """Calls `send` for each job, with a connection of its own, and returns the seconds that they took together."""

    def send_on_new_connection(job: Job) -> None:
        send(server.client(), job)

    started = time.perf_counter()
    with ThreadPoolExecutor(SENDER_COUNT) as senders:
        futures = [senders.submit(send_on_new_connection, job) for job in jobs]
        for future in futures:
            future.result()
    return time.perf_counter() - started


def send_to_playlog(client: Client, batches: list[Batch]) -> None:
    for batch in batches:
        client.request(batch.path, batch.body)


def send_to_ara(client: Client, run: Run, deadline: float) -> None:
    """Makes the fewest requests that store the run's results. ARA's own callback also updates each task and host."""

    def create(resource: str, **fields: object) -> int:
        return int(client.json(f"/api/v1/{resource}", **fields)["id"])

    playbook = create("playbooks", path=run.series.playbook, ansible_version="2.19.0", status="running")
    play = create("plays", playbook=playbook, name="Deploy", uuid=run.uuid)
    file = create("files", playbook=playbook, path=run.series.playbook, content="---")
    parents = {"playbook": playbook, "play": play}
    hosts: dict[str, int] = {}

    # The first step gathers facts. ARA gets through few results, so facts would weigh far more for it than for playlog.
    for step in run.steps[1:]:
        action = step.task.specimen.action
        task = create("tasks", name=step.task.name, action=action, file=file, lineno=1, handler=False, **parents)
        for result in step.results:
            if time.monotonic() > deadline:
                return
            if result.host not in hosts:
                hosts[result.host] = create("hosts", playbook=playbook, name=result.host)
            content = json.loads(result.fields_json())
            create("results", task=task, host=hosts[result.host], content=content, **ara_outcome(result), **parents)
