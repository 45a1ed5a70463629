"""Writes runs straight into ARA's tables. Through its API, 200,000 results would take an hour."""

import contextlib
import datetime
import sqlite3
import zlib
from collections.abc import Iterable
from pathlib import Path

from .history import Run


def fill(file: Path, runs: Iterable[Run]) -> None:
    with contextlib.closing(sqlite3.connect(file)) as db, db:
        for run in runs:
            add_run(db, run)
        db.execute("ANALYZE")


def add_run(db: sqlite3.Connection, run: Run) -> None:
    def stamp(time: datetime.datetime) -> str:
        return f"{time:%Y-%m-%d %H:%M:%S.%f}"

    def add(table: str, **columns: object) -> int | None:
        columns |= {"created": stamp(run.started), "updated": stamp(run.started)}
        sql = f"INSERT OR REPLACE INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        return db.execute(sql, list(columns.values())).lastrowid

    def span(start: datetime.datetime, end: datetime.datetime) -> dict[str, object]:
        return {
            "started": stamp(start),
            "ended": stamp(end),
            "duration": (end - start) // datetime.timedelta.resolution,
        }

    empty, whole, recap = zlib.compress(b"{}"), span(run.started, run.steps[-1][2]), run.recap()
    status = "failed" if any(row["failed"] for row in recap.values()) else "completed"
    versions = {"ansible_version": "2.19.0", "server_version": "1.8.0"}
    playbook = add("playbooks", path=run.series.playbook, status=status, arguments=empty, **versions, **whole)
    play = add(
        "plays", playbook_id=playbook, name="Deploy", status="completed", uuid=run.uuid.replace("-", ""), **whole
    )
    content = add("file_contents", sha1=run.uuid, contents=empty)
    file = add("files", playbook_id=playbook, path=run.series.playbook, content_id=content)
    hosts = {name: add("hosts", playbook_id=playbook, name=name, facts=empty, **row) for name, row in recap.items()}
    for name, host in hosts.items():
        add("latest_hosts", name=name, host_id=host)
    for (name, specimen), start, end, results in run.steps:
        within = {"playbook_id": playbook, "play_id": play, **span(start, end)}
        notices = {"warnings": "[]", "deprecations": "[]", "exceptions": "[]", "tags": zlib.compress(b"[]")}
        place = {"file_id": file, "lineno": 1, "handler": False}
        task = add("tasks", name=name, action=specimen.action, status="completed", **place, **notices, **within)
        for name, status, fields in results:
            outcome = {
                "status": status.replace("changed", "ok"),
                "changed": status == "changed",
                "ignore_errors": False,
            }
            payload = zlib.compress(f"{{{fields}}}".encode())
            add("results", task_id=task, host_id=hosts[name], content=payload, **outcome, **within)
