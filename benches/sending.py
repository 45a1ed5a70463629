"""Sends made-up runs to a daemon, and times requests."""

import asyncio
import re
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from .runs import Batch
from .servers import Client, Server

# With this many senders at once, a commit takes as many runs as it can.
CONNECTION_COUNT = 128

# Matches the header "content-length: 12", and captures the number.
CONTENT_LENGTH = re.compile(rb"content-length: (\d+)")


def do_while_making(jobs: Iterable[Callable[[], object]]) -> None:
    """Does the jobs in order on another thread, so that the next is made up while the daemon stores this one."""
    with ThreadPoolExecutor(1) as sender:
        pending: Future[object] | None = None
        for job in jobs:
            if pending:
                pending.result()
            pending = sender.submit(job)
        if pending:
            pending.result()


def send_in_order(server: Server, batches: Iterable[Batch]) -> None:
    client = server.client()
    do_while_making(partial(client.request, batch.path, batch.body) for batch in batches)


def send_at_once(server: Server, batches: Iterator[Batch]) -> None:
    """For batches that each hold a whole run, so that their order does not matter."""

    async def send_some() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        for batch in batches:
            writer.write(http_request("POST", batch.path, batch.body))
            await read_reply(reader)
        writer.close()

    async def send_all() -> None:
        await asyncio.gather(*(send_some() for _ in range(CONNECTION_COUNT)))

    asyncio.run(send_all())


def http_request(method: str, path: str, body: bytes) -> bytes:
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


async def read_reply(reader: asyncio.StreamReader) -> None:
    head = await reader.readuntil(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200"), head
    [length] = CONTENT_LENGTH.findall(head)
    await reader.readexactly(int(length))


def time_request(client: Client, path: str) -> float:
    """Returns the milliseconds that the request took."""
    started = time.perf_counter()
    client.request(path)
    return (time.perf_counter() - started) * 1000


def median_milliseconds(server: Server, path: str, count: int = 9) -> float:
    client = server.client()
    return statistics.median(time_request(client, path) for _ in range(count))


def medians_in_turns(servers: list[Server], paths: list[str]) -> list[float]:
    """Makes each request of each server in turn, and returns the median milliseconds of each server."""
    clients = [server.client() for server in servers]
    times: list[list[float]] = [[] for _ in servers]
    for path in paths:
        for client, own_times in zip(clients, times, strict=True):
            own_times.append(time_request(client, path))
    return [statistics.median(own_times) for own_times in times]
