"""In whatever order runs arrive, change and are deleted, the open failures are those of a simple model."""

import random
import uuid
from dataclasses import dataclass, replace

import pytest

from support.api import lines, playbook_events

HOSTS = ["a", "b", "c"]
TASKS = ["First", "Second", "Third"]
SERIES = ["web", "db"]
STEP_COUNT = 90


@dataclass(frozen=True)
class ModelRun:
    series: str
    minute: int
    # Maps each task to its hosts' statuses.
    tasks: dict
    is_narrowed: bool
    is_dry: bool
    # It is "finished", "aborted", or None for a journal that was cut short.
    ending: str | None

    def events(self, run_uuid):
        at = f"2024-05-01T{self.minute // 60:02}:{self.minute % 60:02}:00Z"
        options = {"tags": ["some" if self.is_narrowed else "all"], "check_mode": self.is_dry}
        events = playbook_events(self.tasks, at, self.ending == "finished", uuid=run_uuid, name=self.series, **options)
        if self.ending == "aborted":
            events.append({"type": "run_end", "ending": "aborted", "error": "broken"})
        return events

    def failed_task_by_host(self):
        return {
            host: task
            for task, statuses in self.tasks.items()
            for host, status in statuses.items()
            if status in ("failed", "unreachable")
        }

    def closes(self, host, task):
        if host is None:
            return self.ending == "finished"
        status = self.tasks.get(task, {}).get(host)
        if status is not None:
            return status == "ok" or (status == "skipped" and not self.is_narrowed)

        # Only a last task that no failed host came to shows that the others went through the whole playbook.
        last_statuses = list(self.tasks.values())[-1]
        reached_end = not self.failed_task_by_host().keys() & last_statuses.keys()
        has_completed = self.ending == "finished" and reached_end and host in last_statuses
        return has_completed and not self.is_narrowed


def random_run(generator, minute):
    hosts = generator.sample(HOSTS, generator.randint(1, 3))
    tasks = {}
    for task in sorted(generator.sample(TASKS, generator.randint(1, 3)), key=TASKS.index):
        if hosts:
            tasks[task] = {
                host: generator.choices(["ok", "skipped", "failed", "unreachable"], [4, 1, 3, 1])[0] for host in hosts
            }
            hosts = [host for host in hosts if tasks[task][host] in ("ok", "skipped")]
    return ModelRun(
        series=generator.choice(SERIES),
        minute=minute,
        tasks=tasks,
        is_narrowed=generator.random() < 0.4,
        is_dry=generator.random() < 0.1,
        ending=generator.choices(["finished", "aborted", None], [6, 1, 2])[0],
    )


def open_failures_of_model(runs):
    """Goes through the real runs from the oldest. Maps each series, host and task to the runs in which it is open."""
    open_runs = {}
    for run_uuid, run in sorted(runs.items(), key=lambda item: item[1].minute):
        if run.is_dry:
            continue
        for series, host, task in list(open_runs):
            if series == run.series and run.closes(host, task):
                del open_runs[series, host, task]
        failed = run.failed_task_by_host()
        if run.ending == "aborted" and not failed:
            failed = {None: None}
        for host, task in failed.items():
            open_runs.setdefault((run.series, host, task), []).append(run_uuid)
    return {key: (uuids[0], uuids[-1], len(uuids)) for key, uuids in open_runs.items()}


def open_failures_of(api):
    uuid_by_id = {run["id"]: run["uuid"] for run in api.list("/runs")}
    return {
        (row["series"], row["host"], row["task"]): (
            uuid_by_id[row["first_run_id"]],
            uuid_by_id[row["last_run_id"]],
            row["run_count"],
        )
        for row in api.list("/failures")
    }


@pytest.mark.parametrize("seed", range(3))
def test_the_open_failures_are_those_of_the_model_and_of_a_rebuild(machine, db, api, seed):
    generator = random.Random(seed)
    minutes = generator.sample(range(1000), STEP_COUNT)
    runs = {}

    def store(run_uuid, run):
        # A run that is sent without its end is still running, so such a run is imported.
        if run.ending and run_uuid not in runs and generator.random() < 0.5:
            events = run.events(run_uuid)
            cut = generator.randrange(1, len(events))
            api.send(run_uuid, events[:cut])
            assert api.send(run_uuid, events).json == {"acked": len(events)}
        else:
            assert api.request("POST", "/imports", lines(run.events(run_uuid))).status == 200
        runs[run_uuid] = run

    for minute in minutes:
        action = generator.choices(["add", "finish", "rename", "delete"], [6, 1, 1, 2])[0]
        unfinished = [run_uuid for run_uuid, run in runs.items() if run.ending is None]
        if action == "finish" and unfinished:
            run_uuid = generator.choice(unfinished)
            store(run_uuid, replace(runs[run_uuid], ending="finished"))
        elif action == "rename" and runs:
            run_uuid = generator.choice(list(runs))
            runs[run_uuid] = replace(runs[run_uuid], series=generator.choice(SERIES))
            assert api.request("PATCH", f"/runs/{run_uuid}", f'{{"name": "{runs[run_uuid].series}"}}').status == 200
        elif action == "delete" and runs:
            # The newest runs decide the most.
            run_uuid = generator.choice(sorted(runs, key=lambda run_uuid: runs[run_uuid].minute)[-6:])
            assert api.request("DELETE", f"/runs/{run_uuid}").status == 204
            del runs[run_uuid]
        else:
            store(str(uuid.UUID(int=generator.getrandbits(128))), random_run(generator, minute))
        assert open_failures_of(api) == open_failures_of_model(runs)

    expected = open_failures_of_model(runs)
    assert expected
    machine.run("copy", "--from", db, "--to", "rebuilt.db")
    assert open_failures_of(machine.serve("--db", "rebuilt.db")) == expected
