"""Lists, searches, pages and reports: beside ARA on a small history, and alone on one that grows large."""

import datetime
import random
import statistics
import time
import urllib.parse
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from . import ara_history
from .bench import Bench, Row, mention, p99
from .history import History, Run, batches
from .servers import Ara, Playlog, Server, stored_bytes

BESIDE_ARA_RESULTS, REQUESTS = 200_000, 100
# Each request takes another run, host, task and playbook. The fleet's runs have 100,000 results.
LISTS = """runs runs?status=failed runs?host={host} runs?playbook={playbook} runs?label=prod runs?label=nowhere
    runs?user=nobody runs?until={day} runs/{run}/plays runs/{run}/tasks runs/{run}/hosts runs/{run}/results
    runs/{run}/results/1 runs/{run}/failures runs/{fleet}/results runs/{fleet}/results?status=failed
    runs/{fleet}/results?status=changed runs/{fleet}/results?host={fleet_host} runs/{fleet}/tasks runs/{fleet}/hosts
    results results?status=failed results?status=unreachable results?status=changed&since={day} results?until={day}
    results?host={host} results?host={host}&status=failed results?host=nowhere results?host=nowhere-*
    results?task={task} results?task={task}&host={host} results?task=*nowhere* results?role=nginx results?action=copy
    tasks tasks?task={task} tasks?status=failed hosts hosts?status=failed hosts?host=redis-* hosts/{host}
    hosts/{host}/runs hosts/{host}/changes"""
SEARCHES = """q=ready q=nginx q=nowhere q=rel* q=%22no+such+file%22 q=/run/app q=ready&host={host} q=file&status=failed
    q={number}"""
PAGES = """/ /?status=failed /hosts /hosts/{host} /tasks?task={task} /search?q=ready /runs/{run} /runs/{run}/results
    /runs/{run}/results/{result} /runs/{fleet} /runs/{fleet}/results /runs/{fleet}/grid /runs/{fleet}/console
    /runs/{fleet}/results/50000"""
REPORTS = """/api/v1/insights/drift /api/v1/insights/flaky /api/v1/insights/slow /insights
    /api/v1/runs/{run}/diff?against={twin} /api/v1/runs/{fleet}/diff"""
KINDS = [
    ("API lists", "10 ms", [f"/api/v1/{path}" for path in LISTS.split()]),
    ("Search", "50 ms", [f"/api/v1/results?{query}" for query in SEARCHES.split()] + ["/api/v1/runs?q=nowhere"]),
    ("Pages", "50 ms", PAGES.split()),
    ("Insights and comparison", "250 ms", REPORTS.split()),
]
PAIRS = {
    "API lists": [
        ("/api/v1/runs", "/api/v1/playbooks"),
        ("/api/v1/results", "/api/v1/results"),
        ("/api/v1/results?status=failed", "/api/v1/results?status=failed"),
        ("/api/v1/results?host={host}", "/api/v1/results?host_name={host}"),
        ("/api/v1/results?task={task}", "/api/v1/results?task_name={task}"),
        ("/api/v1/runs/{run}/results", "/api/v1/results?playbook={run}"),
        ("/api/v1/tasks", "/api/v1/tasks"),
        ("/api/v1/hosts", "/api/v1/latesthosts"),
    ],
    "Pages": [("/", "/"), ("/runs/{run}", "/playbooks/{run}.html"), ("/hosts", "/hosts"), ("/tasks", "/tasks")],
}
Choices = list[dict[str, object]]


def rows(bench: Bench, history: History) -> Iterator[Row]:
    yield from beside_ara(bench, history)
    folder, choices, stored, stages = bench.folder(), [], 0, []
    for seed, size in enumerate((bench.results // 10, bench.results)):
        with Playlog(folder) as daemon:
            started = datetime.datetime(2020 + seed, 1, 1, tzinfo=datetime.UTC)
            fleet = [
                history.run(history.fleet, started.replace(minute=n), random.Random(n + 2 * seed), n) for n in (0, 1)
            ]
            send(daemon, iter(fleet))
            choices += send(daemon, history.runs(size - stored - sum(run.size for run in fleet), seed + 10))
        stored, of_fleet = size, {"fleet": fleet[1].uuid}
        choices = [choice | of_fleet | {"fleet_host": random.choice(history.fleet.hosts)} for choice in choices]
        with Playlog(folder) as daemon:
            slowest = [slowest_of(daemon, paths, choices) for *_, paths in KINDS]
            stages.append((slowest, daemon.megabytes("VmHWM"), stored_bytes(daemon.file) / size))
    (small, small_peak, small_bytes), (large, large_peak, large_bytes) = stages
    here, before = f"At {bench.results / 1e6:g} million results", f"At {bench.results / 1e7:g} million"
    for (kind, target, paths), (wait, path), (earlier, _) in zip(KINDS, large, small, strict=True):
        measure = f"{here}: {kind}, the highest p99 of {len(paths)}"
        yield Row(measure, target, f"{wait:.1f} ms, `{path}`", f"{before}: {earlier:.1f} ms")
    yield Row(
        f"{here}: peak memory while answering", "150 MB", f"{large_peak:.0f} MB", f"{before}: {small_peak:.0f} MB"
    )
    yield Row(f"{here}: disk per result", "", f"{large_bytes:.0f} bytes", f"{before}: {small_bytes:.0f} bytes")


def beside_ara(bench: Bench, history: History) -> Iterator[Row]:
    with Playlog(bench.folder()) as ours, Ara(bench.folder()) as theirs:
        choices = send(ours, history.runs(BESIDE_ARA_RESULTS))
        ara_history.fill(theirs.file, history.runs(BESIDE_ARA_RESULTS))
        for kind, pairs in PAIRS.items():
            medians = []
            for own, other in pairs:
                asked = [random.Random(turn).choice(choices) for turn in range(3 * bench.rounds)]
                turns = [
                    (*timed(ours, own, [choice] * 2)[1:], *timed(theirs, other, [choice] * 2)[1:]) for choice in asked
                ]
                medians.append([statistics.median(waits) for waits in zip(*turns, strict=True)])
                mention(f"{own}: {medians[-1][0]:.1f} ms, and ARA {medians[-1][1]:.0f} ms")
            own_waits, their_waits = zip(*medians, strict=True)
            ratios = sorted(theirs / own for own, theirs in medians)
            yield Row(
                f"At 200,000 results: {kind}, medians of {len(pairs)}",
                "50 times ARA",
                f"{min(own_waits):.1f} to {max(own_waits):.1f} ms",
                f"ARA: {min(their_waits):.0f} to {max(their_waits):.0f} ms, "
                f"{ratios[0]:.0f} to {ratios[-1]:.0f} times slower (median {statistics.median(ratios):.0f})",
            )


def send(daemon: Playlog, runs: Iterator[Run]) -> Choices:
    """Stores the runs in order, and gives something to ask about each."""
    client, chance, choices = daemon.client(), random.Random(5), []
    latest: dict[str, int] = {}

    def store(bodies: list[tuple[str, bytes]], run: Run) -> None:
        for batch in bodies:
            client.ask(*batch)
        series, number = run.series, client.json(f"/api/v1/runs/{run.uuid}")["id"]
        choice = {"run": number, "twin": latest.get(series.playbook, number), "result": chance.randint(1, run.size)}
        choice |= {"host": chance.choice(series.hosts), "task": urllib.parse.quote(chance.choice(series.tasks).name)}
        choices.append(
            choice | {"playbook": series.playbook, "day": run.started.date(), "number": chance.getrandbits(16)}
        )
        latest[series.playbook] = number

    # The next run is made up while the daemon stores this one.
    with ThreadPoolExecutor(1) as sender:
        pending = sender.submit(lambda: None)
        for run in runs:
            bodies = list(batches(run, 1000))
            pending.result()
            pending = sender.submit(store, bodies, run)
        pending.result()
    return choices


def timed(server: Server, path: str, choices: Choices) -> list[float]:
    client, waits = server.client(), []
    for choice in choices:
        target, started = path.format(**choice), time.perf_counter()
        client.ask(target)
        waits.append((time.perf_counter() - started) * 1000)
    return waits


def slowest_of(daemon: Playlog, paths: list[str], choices: Choices) -> tuple[float, str]:
    found = []
    for path in paths:
        waits = timed(daemon, path, random.Random(6).choices(choices, k=REQUESTS))
        found.append((p99(waits), path))
        mention(f"{path}: median {statistics.median(waits):.1f} ms, p99 {p99(waits):.1f} ms")
    return max(found)
