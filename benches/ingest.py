"""Durable ingest over HTTP: a few senders at full speed, and then many runs at the callback's own pace."""

import asyncio
import datetime
import itertools
import json
import random
import re
import shutil
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from support.postgres import Postgres

from .bench import Bench, Figures, Row, mention, p99
from .history import History, Run, batches
from .servers import Ara, Client, Playlog, Server

SENDERS, RESULTS, BATCH_EVENTS, ARA_SECONDS = 8, 400_000, 500, 8
CROWD, CROWD_BATCHES, CROWD_EVENTS, CROWD_PAUSE = 500, 30, 8, 0.5
Work = TypeVar("Work")


def rows(bench: Bench, history: History) -> Iterator[Row]:
    runs = list(history.runs(RESULTS))
    bodies, size = [list(batches(run, BATCH_EVENTS)) for run in runs], sum(run.size for run in runs)

    def into_playlog(db: str | None = None) -> Figures:
        with Playlog(bench.folder(), db) as daemon:
            idle = daemon.megabytes("VmRSS")
            seconds = send_together(daemon, bodies, lambda client, run: [client.ask(*batch) for batch in run])
            assert stored_results(daemon) == size
            figures = {"rate": size / seconds, "idle": idle, "peak": daemon.megabytes("VmHWM")}
        shutil.rmtree(daemon.file.parent)
        return figures

    def into_ara() -> Figures:
        with Ara(bench.folder()) as daemon:
            idle, deadline = daemon.megabytes("VmRSS"), time.monotonic() + ARA_SECONDS
            seconds = send_together(daemon, runs[:SENDERS], lambda client, run: send_to_ara(client, run, deadline))
            count = daemon.client().json("/api/v1/results")["count"]
            return {"rate": count / seconds, "idle": idle, "peak": daemon.megabytes("VmHWM")}

    postgres = Postgres()
    try:
        contenders = {"ours": into_playlog, "ara": into_ara, "postgres": lambda: into_playlog(postgres.new_database())}
        ours, theirs, on_postgres = bench.alternate(contenders).values()
    finally:
        postgres.remove()
    event_bytes = sum(len(body) for run in bodies for _, body in run) / size
    yield Row(
        f"Durable ingest, 8 senders, {event_bytes:.0f} bytes of JSON a result",
        "50,000/s; 1,000 times ARA",
        f"{ours['rate']:,.0f} results/s",
        f"ARA: {theirs['rate']:.0f}/s, {ours['rate'] / theirs['rate']:,.0f} times slower",
    )
    yield Row("The same on PostgreSQL", "15,000/s", f"{on_postgres['rate']:,.0f} results/s")
    crowd = bench.alternate({"ours": lambda: crowded(bench, history)})["ours"]
    mention(f"crowd: {crowd}")
    yield Row("500 runs at once, 2 batches a second each: p99 of acknowledgements", "100 ms", f"{crowd['ack']:.0f} ms")
    yield Row("p99 of lists meanwhile", "50 ms", f"{crowd['list']:.0f} ms")
    yield Row("Daemon's memory, idle", "30 MB", f"{ours['idle']:.0f} MB", f"ARA: {theirs['idle']:.0f} MB")
    peak = max(ours["peak"], crowd["peak"])
    yield Row("Its peak under those loads", "150 MB", f"{peak:.0f} MB", f"ARA: {theirs['peak']:.0f} MB")


def send_together(server: Server, runs: list[Work], send: Callable[[Client, Work], object]) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(SENDERS) as senders:
        list(senders.map(lambda run: send(server.client(), run), runs))
    return time.perf_counter() - started


def stored_results(daemon: Playlog) -> int:
    return sum(sum(run["counts"].values()) for run in daemon.client().json("/api/v1/runs?limit=1000")["items"])


def send_to_ara(client: Client, run: Run, deadline: float) -> None:
    """The fewest requests that store these results. Its own callback also updates each task and host."""

    def create(kind: str, **fields: object) -> int:
        return int(client.json(f"/api/v1/{kind}", **fields)["id"])

    playbook = create("playbooks", path=run.series.playbook, ansible_version="2.19.0", status="running")
    play = create("plays", playbook=playbook, name="Deploy", uuid=run.uuid)
    file = create("files", playbook=playbook, path=run.series.playbook, content="---")
    hosts: dict[str, int] = {}
    # Its turn is short, so the facts would be a far larger part of it than of playlog's.
    for (name, specimen), _, _, results in run.steps[1:]:
        within = {"playbook": playbook, "play": play}
        task = create("tasks", name=name, action=specimen.action, file=file, lineno=1, handler=False, **within)
        for host, status, fields in results:
            if time.monotonic() > deadline:
                return
            hosts[host] = hosts.get(host) or create("hosts", playbook=playbook, name=host)
            outcome = {"status": status.replace("changed", "ok"), "changed": status == "changed"}
            create("results", task=task, host=hosts[host], content=json.loads(f"{{{fields}}}"), **outcome, **within)


def crowded(bench: Bench, history: History) -> Figures:
    """A batch is timed from when it was due, so that a daemon which falls behind cannot hide it."""
    chance, started = random.Random(4), datetime.datetime.now(datetime.UTC)
    fitting = [series for series in history.series if 240 <= len(series.hosts) * len(series.tasks) <= 800]
    runs = [history.run(chance.choice(fitting), started, chance) for _ in range(CROWD)]
    plans = [list(itertools.islice(batches(run, CROWD_EVENTS), CROWD_BATCHES)) for run in runs]
    lists = [(f"/api/v1/{path}", b"") for path in ("runs", "results", "hosts", "results?status=changed")]

    async def converse(port: int, requests: list[tuple[str, bytes]], due: float, pause: float) -> list[float]:
        (reader, writer), waits = await asyncio.open_connection("127.0.0.1", port), []
        for path, body in requests:
            await asyncio.sleep(due - time.monotonic())
            head = (
                f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
            )
            writer.write(head.encode() + body)
            reply = await reader.readuntil(b"\r\n\r\n")
            assert reply.startswith(b"HTTP/1.1 200"), reply
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", reply)[0]))
            waits.append((time.monotonic() - due) * 1000)
            due += pause
        writer.close()
        return waits

    async def all_at_once(port: int) -> list[list[float]]:
        # Runs start over five seconds, and each begins with its hosts' facts.
        first = time.monotonic() + 2
        senders = [converse(port, plan, first + chance.random() * 5, CROWD_PAUSE) for plan in plans]
        return await asyncio.gather(converse(port, lists * 50, first, 0.1), *senders)

    with Playlog(bench.folder()) as daemon:
        listed, *acknowledged = asyncio.run(all_at_once(daemon.port))
        assert stored_results(daemon) == sum(body.count(b'"type":"result"') for plan in plans for _, body in plan)
        waits = [wait for run in acknowledged for wait in run]
        return {"ack": p99(waits), "list": p99(listed), "peak": daemon.megabytes("VmHWM"), "cpu": daemon.cpu_seconds()}
