"""The two daemons, each on a database of its own, and what the kernel knows of their processes."""

import contextlib
import http.client
import json
import os
import re
import sqlite3
import subprocess
import time
from pathlib import Path
from typing import Any, Self

from support import eventually, free_port

from .bench import BINARY, PEERS


class Client:
    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)

    def ask(self, path: str, body: bytes | None = None) -> bytes:
        self.connection.request("GET" if body is None else "POST", path, body, {"Content-Type": "application/json"})
        reply = self.connection.getresponse()
        content = reply.read()
        if reply.status >= 300:
            raise RuntimeError(f"{path} gave {reply.status}: {content[:300]!r}")
        return content

    def json(self, path: str, /, **fields: Any) -> Any:
        return json.loads(self.ask(path, json.dumps(fields).encode() if fields else None))


class Server:
    def __init__(self, folder: Path, command: list[str], env: dict[str, str]) -> None:
        self.port = free_port()
        self.url, self.file = f"http://127.0.0.1:{self.port}", folder / "history.db"
        with (folder / "log").open("a") as log:
            self.process = subprocess.Popen([*command, f"127.0.0.1:{self.port}"], env=env, stdout=log, stderr=log)
        eventually(self.is_up)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def is_up(self) -> bool:
        with contextlib.suppress(ConnectionError):
            return bool(self.client().ask("/"))
        return False

    def client(self) -> Client:
        return Client(self.port)

    def pids(self) -> list[int]:
        pid = self.process.pid
        return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]

    def cpu_seconds(self) -> float:
        # This is how Linux names another process's CPU clock.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self.pids())

    def megabytes(self, field: str) -> float:
        """`VmRSS` is what it holds now, and `VmHWM` the most that it has held."""
        statuses = "".join(Path(f"/proc/{pid}/status").read_text() for pid in self.pids())
        return sum(map(int, re.findall(rf"{field}:\s+(\d+)", statuses))) * 1024 / 1e6


class Playlog(Server):
    def __init__(self, folder: Path, db: str | None = None) -> None:
        command = [str(BINARY), "serve", "--db", db or str(folder / "history.db"), "--listen"]
        super().__init__(folder, command, {"HOME": str(folder)})


class Ara(Server):
    """With the settings that make it quickest on SQLite. Its commits are durable too."""

    def __init__(self, folder: Path) -> None:
        options = {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": "PRAGMA journal_mode=WAL;"}
        env = {
            "HOME": str(folder),
            "PATH": os.environ["PATH"],
            "ARA_DATABASE_NAME": str(folder / "history.db"),
            "ARA_DATABASE_OPTIONS": f"@json {json.dumps(options)}",
            "ARA_DATABASE_CONN_MAX_AGE": "600",
        }
        subprocess.run([PEERS / "ara-manage", "migrate"], env=env, check=True, capture_output=True)
        super().__init__(folder, [str(PEERS / "gunicorn"), "--workers", "4", "ara.server.wsgi", "--bind"], env)
        # Each worker loads Django on its first request.
        for _ in range(20):
            self.client().ask("/api/v1/playbooks")


def stored_bytes(file: Path) -> int:
    """All pages of an SQLite file, free ones too, as they are once its WAL has been folded in."""
    with contextlib.closing(sqlite3.connect(file)) as db:
        return int(db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0])
