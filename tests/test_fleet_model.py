"""In whatever order runs arrive, change and are deleted, the state of the fleet is that of a simple model."""

import random
import uuid
from dataclasses import dataclass, replace

import pytest

from support.events import lines, playbook_events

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
    # Every host's first result gathers this, and the run is at this commit.
    version: str
    is_limited: bool

    def events(self, run_uuid):
        at = f"2024-05-01T{self.minute // 60:02}:{self.minute % 60:02}:00Z"
        options = {"tags": ["some" if self.is_narrowed else "all"], "check_mode": self.is_dry}
        options |= {"git_commit": self.version, "host_limit": "some" if self.is_limited else None}
        tasks = {
            task: {host: self.result(task, status) for host, status in hosts.items()}
            for task, hosts in self.tasks.items()
        }
        events = playbook_events(tasks, at, self.ending == "finished", uuid=run_uuid, name=self.series, **options)
        events.insert(2, {"type": "selection", "host_sets": [{"names": list(self.hosts()), "groups": [self.version]}]})
        if self.ending == "aborted":
            events.append({"type": "run_end", "ending": "aborted", "error": "broken"})
        return events

    def result(self, task, status):
        payload = {"dest": f"/{task}", "ansible_facts": {"ansible_kernel": self.version}}
        return {"status": status, "payload": payload, "facts": task == next(iter(self.tasks))}

    def hosts(self):
        return next(iter(self.tasks.values())).keys()

    def changes(self):
        return [
            (host, task) for task, hosts in self.tasks.items() for host, status in hosts.items() if status == "changed"
        ]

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
            return status in ("ok", "changed") or (status == "skipped" and not self.is_narrowed)
        return self.is_completed_by(host)

    def settles(self, host, task):
        if host in self.hosts():
            return self.closes(host, task)
        has_succeeded = self.ending == "finished" and not self.failed_task_by_host()
        return has_succeeded and not self.is_narrowed and not self.is_limited

    def is_completed_by(self, host):
        # Only a last task that no failed host came to shows that the others went through the whole playbook.
        last_statuses = list(self.tasks.values())[-1]
        reached_end = not self.failed_task_by_host().keys() & last_statuses.keys()
        return self.ending == "finished" and reached_end and host in last_statuses and not self.is_narrowed


def random_run(generator, minute):
    hosts = generator.sample(HOSTS, generator.randint(1, 3))
    tasks = {}
    for task in sorted(generator.sample(TASKS, generator.randint(1, 3)), key=TASKS.index):
        if hosts:
            tasks[task] = {
                host: generator.choices(["ok", "changed", "skipped", "failed", "unreachable"], [2, 4, 1, 3, 1])[0]
                for host in hosts
            }
            hosts = [host for host in hosts if tasks[task][host] in ("ok", "changed", "skipped")]
    return ModelRun(
        series=generator.choice(SERIES),
        minute=minute,
        tasks=tasks,
        is_narrowed=generator.random() < 0.4,
        is_dry=generator.random() < 0.4,
        ending=generator.choices(["finished", "aborted", None], [6, 1, 2])[0],
        version=generator.choice("123"),
        is_limited=generator.random() < 0.6,
    )


def oldest_first(runs):
    return sorted(runs.items(), key=lambda item: item[1].minute)


def open_failures_of_model(runs):
    """Goes through the real runs from the oldest. Maps each series, host and task to the runs in which it is open."""
    open_runs = {}
    for run_uuid, run in oldest_first(runs):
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


def pending_of_model(runs):
    """Maps each series, host and task to the first and the last of the dry runs that predict it."""
    pending = {}
    for run_uuid, run in oldest_first(runs):
        predicted = [(run.series, host, task) for host, task in run.changes() if run.is_dry]
        for key in list(pending):
            if key[0] == run.series and key not in predicted and run.settles(*key[1:]):
                del pending[key]
        for key in predicted:
            pending.setdefault(key, []).append(run_uuid)
    return {key: (uuids[0], uuids[-1]) for key, uuids in pending.items()}


def state_of_model(runs):
    changes = []
    history = []
    kernels = {}
    versions = {}
    for run_uuid, run in oldest_first(runs):
        if not run.is_dry:
            changes += [(run_uuid, host, f"/{task}") for host, task in run.changes()]
        if "a" in run.hosts() and kernels.get("a", run.version) != run.version:
            history.append((run_uuid, kernels["a"], run.version))
        for host in run.hosts():
            kernels[host] = run.version
            if not run.is_dry and run.is_completed_by(host):
                versions[run.series, host] = run.version
    return {
        "failures": open_failures_of_model(runs),
        "pending": pending_of_model(runs),
        "changes": changes[::-1],
        "kernels": kernels,
        "history": history[::-1],
        "group 1": sorted(host for host, version in kernels.items() if version == "1"),
        "versions": versions,
    }


def state_of(api):
    uuid_of = {run["id"]: run["uuid"] for run in api.list("/runs")}

    def key_of(row):
        return (row["series"].removesuffix(" (check)"), row["host"], row["task"])

    def ends_of(row):
        return (uuid_of[row["first_run_id"]], uuid_of[row["last_run_id"]])

    kernels = {host: row["value"] for row in api.list("/facts/kernel") for host in row["hosts"]}
    history = api.list("/hosts/a/facts/history") if "a" in kernels else []
    pending = api.list("/pending")
    assert len(set(map(key_of, pending))) == len(pending)
    completed = [group for group in api.list("/rollout") if group["last_run_id"]]
    return {
        "failures": {key_of(row): (*ends_of(row), row["run_count"]) for row in api.list("/failures")},
        "pending": {key_of(row): ends_of(row) for row in pending},
        "changes": [(row["run_uuid"], row["host"], row["subject"]) for row in api.list("/changes")],
        "kernels": kernels,
        "history": [(uuid_of[row["run_id"]], row["before"], row["after"]) for row in history],
        "group 1": [host["name"] for host in api.list("/hosts", group="1")],
        "versions": {(group["series"], host): group["git_commit"] for group in completed for host in group["hosts"]},
    }


@pytest.mark.parametrize("seed", range(2))
def test_the_state_of_the_fleet_is_that_of_the_model_and_of_a_rebuild(machine, db, api, seed):
    generator = random.Random(seed)
    minutes = generator.sample(range(1000), STEP_COUNT)
    runs = {}
    seen_parts = set()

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
        expected = state_of_model(runs)
        assert state_of(api) == expected
        seen_parts.update(name for name, part in expected.items() if part)

    assert seen_parts == expected.keys()
    machine.run("copy", "--from", db, "--to", "rebuilt.db")
    assert state_of(machine.serve("--db", "rebuilt.db")) == expected
