"""The daemons of playlog and ARA, each on a database of its own."""

import contextlib
import http.client
import json
import os
import sqlite3
import subprocess
from pathlib import Path
from typing import Any, Self

from support import eventually, free_port

from .bench import BINARY, PEER_PROGRAMS
from .processes import (
    children_of,
    cpu_seconds_of,
    memory_megabytes,
)

REQUEST_TIMEOUT_SECONDS = 120
ARA_WORKERS = 4
ARA_WARM_UP_REQUESTS = 20


class Client:
    """One HTTP connection, which is kept open between requests."""

    def __init__(self, port: int, token: str | None = None) -> None:
        self.headers = {"Content-Type": "application/json"}
        if token:
            self.headers["Authorization"] = f"Bearer {token}"
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=REQUEST_TIMEOUT_SECONDS)

    def request(self, path: str, body: bytes | None = None) -> bytes:
        """Sends a POST if there is a body and a GET otherwise, and returns the body of a successful reply."""
        method = "GET" if body is None else "POST"
        self.connection.request(method, path, body, self.headers)
        reply = self.connection.getresponse()
        content = reply.read()
        if reply.status >= 300:
            raise RuntimeError(f"{path} gave {reply.status}: {content[:300]!r}")
        return content

    def json(self, path: str, /, **fields: Any) -> Any:
        """Posts the fields as a JSON object if there are any, and returns the reply's JSON."""
        body = json.dumps(fields).encode() if fields else None
        return json.loads(self.request(path, body))


class Server:
    HEALTH_PATH = "/"

    def __init__(self, folder: Path, command: list[str], env: dict[str, str]) -> None:
        """Starts `command`, whose last word is the flag that takes an address, and waits until it answers."""
        self.port = free_port()
        self.token: str | None = None
        self.url = f"http://127.0.0.1:{self.port}"
        self.database_file = folder / "history.db"
        with (folder / "log").open("a") as log:
            self.process = subprocess.Popen([*command, f"127.0.0.1:{self.port}"], env=env, stdout=log, stderr=log)
        eventually(self.is_up)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def is_up(self) -> bool:
        try:
            return bool(self.client().request(self.HEALTH_PATH))
        except ConnectionError:
            return False

    def client(self) -> Client:
        return Client(self.port, self.token)

    def pids(self) -> list[int]:
        """Returns the server's process and its workers."""
        return [self.process.pid, *children_of(self.process.pid)]

    def cpu_seconds(self) -> float:
        return cpu_seconds_of(self.pids())

    def resident_megabytes(self) -> float:
        return sum(memory_megabytes(pid, "VmRSS") for pid in self.pids())

    def peak_megabytes(self) -> float:
        return sum(memory_megabytes(pid, "VmHWM") for pid in self.pids())


class Playlog(Server):
    HEALTH_PATH = "/healthz"

    def __init__(self, folder: Path, db: str | None = None, binary: Path = BINARY) -> None:
        command = [str(binary), "serve", "--db", db or str(folder / "history.db"), "--listen"]
        super().__init__(folder, command, {"HOME": str(folder)})

    def result_count(self) -> int:
        """Counts the results of the latest 1,000 runs."""
        runs = self.client().json("/api/v1/runs?limit=1000")["items"]
        return sum(sum(run["counts"].values()) for run in runs)


class Ara(Server):
    """ARA has the settings that make it quickest on SQLite. Its commits are durable, like playlog's."""

    def __init__(self, folder: Path) -> None:
        options = {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": "PRAGMA journal_mode=WAL;"}
        env = {
            "HOME": str(folder),
            "PATH": os.environ["PATH"],
            "ARA_DATABASE_NAME": str(folder / "history.db"),
            "ARA_DATABASE_OPTIONS": f"@json {json.dumps(options)}",
            "ARA_DATABASE_CONN_MAX_AGE": "600",
        }
        subprocess.run([PEER_PROGRAMS / "ara-manage", "migrate"], env=env, check=True, capture_output=True)

        command = [str(PEER_PROGRAMS / "gunicorn"), "--workers", str(ARA_WORKERS), "ara.server.wsgi", "--bind"]
        super().__init__(folder, command, env)

        # Each worker loads Django on its first request.
        for _ in range(ARA_WARM_UP_REQUESTS):
            self.client().request("/api/v1/playbooks")

    def result_count(self) -> int:
        return int(self.client().json("/api/v1/results")["count"])


def stored_bytes(file: Path) -> int:
    """Returns the size that an SQLite file has after a checkpoint, free pages included."""
    with contextlib.closing(sqlite3.connect(file)) as db:
        [size] = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()
        return int(size)
