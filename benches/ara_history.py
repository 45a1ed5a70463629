"""Writes runs straight into ARA's tables. Through its API, 200,000 results would take an hour."""

import contextlib
import datetime
import sqlite3
import zlib
from collections.abc import Iterable
from pathlib import Path

from .runs import Result, Run, Step

# ARA keeps JSON compressed.
EMPTY_OBJECT = zlib.compress(b"{}")
EMPTY_LIST = zlib.compress(b"[]")


def fill(file: Path, runs: Iterable[Run]) -> None:
    with contextlib.closing(sqlite3.connect(file)) as db:
        for run in runs:
            RunWriter(db, run).write()
        db.execute("ANALYZE")
        db.commit()


class RunWriter:
    def __init__(self, db: sqlite3.Connection, run: Run) -> None:
        self.db = db
        self.run = run
        # These hold the ids of the rows that later rows refer to.
        self.parent_ids: dict[str, int] = {}
        self.host_ids: dict[str, int] = {}

    def write(self) -> None:
        run = self.run
        recap = run.recap()
        has_failed = any(counts["failed"] for counts in recap.values())
        times = time_columns(run.started, run.ended)

        playbook_id = self.insert(
            "playbooks",
            path=run.series.playbook,
            status="failed" if has_failed else "completed",
            arguments=EMPTY_OBJECT,
            ansible_version="2.19.0",
            server_version="1.8.0",
            **times,
        )
        play_uuid = run.uuid.replace("-", "")
        play_id = self.insert(
            "plays", playbook_id=playbook_id, name="Deploy", status="completed", uuid=play_uuid, **times
        )
        self.parent_ids = {"playbook_id": playbook_id, "play_id": play_id}

        content_id = self.insert("file_contents", sha1=run.uuid, contents=EMPTY_OBJECT)
        file_id = self.insert("files", playbook_id=playbook_id, path=run.series.playbook, content_id=content_id)

        for host, counts in recap.items():
            self.host_ids[host] = self.insert("hosts", playbook_id=playbook_id, name=host, facts=EMPTY_OBJECT, **counts)
            self.insert("latest_hosts", name=host, host_id=self.host_ids[host])

        for step in run.steps:
            self.write_step(step, file_id)

    def write_step(self, step: Step, file_id: int) -> None:
        common = self.parent_ids | time_columns(step.started, step.ended)
        task_id = self.insert(
            "tasks",
            name=step.task.name,
            action=step.task.specimen.action,
            status="completed",
            file_id=file_id,
            lineno=1,
            handler=False,
            warnings="[]",
            deprecations="[]",
            exceptions="[]",
            tags=EMPTY_LIST,
            **common,
        )
        for result in step.results:
            self.insert(
                "results",
                task_id=task_id,
                host_id=self.host_ids[result.host],
                content=zlib.compress(result.fields_json().encode()),
                ignore_errors=False,
                **ara_outcome(result),
                **common,
            )

    def insert(self, table: str, **columns: object) -> int:
        """Inserts a row, and returns its id. In `latest_hosts` it replaces the row of an earlier run."""
        columns["created"] = django_time(self.run.started)
        columns["updated"] = django_time(self.run.started)
        names = ", ".join(columns)
        placeholders = ", ".join("?" for _ in columns)
        cursor = self.db.execute(
            f"INSERT OR REPLACE INTO {table} ({names}) VALUES ({placeholders})", [*columns.values()]
        )
        assert cursor.lastrowid is not None
        return cursor.lastrowid


def ara_outcome(result: Result) -> dict[str, object]:
    """ARA has no status for a change. It stores "ok" with a flag."""
    if result.status == "changed":
        return {"status": "ok", "changed": True}
    return {"status": result.status, "changed": False}


def time_columns(started: datetime.datetime, ended: datetime.datetime) -> dict[str, object]:
    microseconds = (ended - started) // datetime.timedelta(microseconds=1)
    return {"started": django_time(started), "ended": django_time(ended), "duration": microseconds}


def django_time(time: datetime.datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S.%f}"
