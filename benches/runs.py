"""A made-up run, and its two forms: the callback's events, and the text that Ansible would have printed."""

import datetime
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from .specimens import Specimen, json_members

BANNER_WIDTH = 80
# A batch of gathered facts would otherwise come near to what the daemon refuses.
MAX_BATCH_BYTES = 4_000_000
# The one loop in modules.yml has these items.
LOOP_ITEMS = ("logs", "cache", "run")


class Task(NamedTuple):
    name: str
    specimen: Specimen


class Result(NamedTuple):
    host: str
    status: str
    # What the module returned, as `Specimen.vary` gives it.
    members: str

    def fields_json(self) -> str:
        return "{" + self.members + "}"

    def payload(self) -> Any:
        return json.loads(self.fields_json())["payload"]

    def has_items(self) -> bool:
        # A loop's items are the last member, and the only one that is a list.
        return self.members.endswith("]")


class Step(NamedTuple):
    """A task as it ran."""

    task: Task
    started: datetime.datetime
    ended: datetime.datetime
    results: list[Result]


class Batch(NamedTuple):
    """A request that posts some of a run's events."""

    path: str
    body: bytes


@dataclass
class Series:
    playbook: str
    hosts: list[str]
    tasks: list[Task]


@dataclass
class Run:
    uuid: str
    series: Series
    started: datetime.datetime
    steps: list[Step]

    @property
    def ended(self) -> datetime.datetime:
        return self.steps[-1].ended

    @property
    def result_count(self) -> int:
        return sum(len(step.results) for step in self.steps)

    def recap(self) -> dict[str, Counter[str]]:
        """Counts each host's results as Ansible does, for which a changed result is also ok."""
        recap = {host: Counter(ok=0, changed=0, unreachable=0, failed=0, skipped=0) for host in self.series.hosts}
        for step in self.steps:
            for result in step.results:
                recap[result.host][result.status] += 1
                if result.status == "changed":
                    recap[result.host]["ok"] += 1
        return recap

    def events(self) -> list[str]:
        started = self.started.isoformat()
        metadata = {
            "labels": ["prod"],
            "playbook": self.series.playbook,
            "inventory": "prod",
            "user": "deploy",
            "ansible_version": "2.19.0",
        }
        events = [event("run_start", format=1, at=started, **metadata), event("play_start", name="Deploy", at=started)]
        for number, step in enumerate(self.steps, 1):
            events += step_events(number, step)
        events.append(event("recap", hosts=self.recap()))
        events.append(event("run_end", ending="finished", at=timestamp(self.ended)))
        return events

    def batches(self, events_per_batch: int) -> list[Batch]:
        return list(batches_of(self.uuid, self.events(), events_per_batch))

    def console_text(self) -> str:
        """Returns Ansible's output at the default verbosity, with the times of the `profile_tasks` callback."""
        lines = ["", banner("PLAY [Deploy] ")]
        for step in self.steps:
            lines += ["", banner(f"TASK [{step.task.name}] ***"), profile_line(step.started, self.started)]
            lines += [result_text(result, step.task) for result in step.results]

        lines += ["", banner("PLAY RECAP ")]
        lines += [recap_line(host, counts) for host, counts in self.recap().items()]
        return "\n".join(lines) + "\n\n"


def batches_of(run_uuid: str, events: Iterable[str], events_per_batch: int) -> Iterator[Batch]:
    """Numbers the events, which are as `event` gives them, and cuts them into batches."""
    path = f"/api/v1/runs/{run_uuid}/events"
    lines = []
    size = 0
    for seq, members in enumerate(events, 1):
        lines.append(f'{{"seq":{seq},{members}}}\n')
        size += len(members)
        if len(lines) == events_per_batch or size > MAX_BATCH_BYTES:
            yield Batch(path, "".join(lines).encode())
            lines = []
            size = 0
    if lines:
        yield Batch(path, "".join(lines).encode())


def event(kind: str, **fields: object) -> str:
    """Returns the JSON members of an event, which still lack its `seq`."""
    return json_members({"type": kind, **fields})


def timestamp(time: datetime.datetime) -> str:
    return time.isoformat(timespec="milliseconds")


def step_events(number: int, step: Step) -> list[str]:
    task = step.task
    role = task.name.partition(" : ")[0]
    source = {"role": role, "path": f"/srv/deploy/roles/{role}/tasks/main.yml", "line": number * 7}
    started = timestamp(step.started)
    events = [event("task_start", play=1, at=started, name=task.name, action=task.specimen.action, **source)]

    # There are millions of results, so they are joined as text rather than serialised one by one.
    common = event("result", task=number, started_at=started, at=timestamp(step.ended))
    for host, status, members in step.results:
        changed = "true" if status == "changed" else "false"
        events.append(f'{common},"host":"{host}","status":"{status}","changed":{changed},{members}')
    return events


def banner(text: str) -> str:
    return text.ljust(BANNER_WIDTH, "*")


def profile_line(task_started: datetime.datetime, run_started: datetime.datetime) -> str:
    """Returns a line such as "Monday 01 June 2020  09:00:02 +0000 (0:00:00.250)       0:00:02.125 ***"."""
    # A duration cannot be formatted, so it becomes a time of day. Then it loses the hour's first digit and the
    # microseconds.
    time_of_day = datetime.datetime.min + (task_started - run_started)
    elapsed = f"{time_of_day:%H:%M:%S.%f}"[1:-3]
    return banner(f"{task_started:%A %d %B %Y  %H:%M:%S} +0000 (0:00:00.250)       {elapsed} ")


def result_text(result: Result, task: Task) -> str:
    if result.status == "failed":
        return f"fatal: [{result.host}]: FAILED! => {json.dumps(result.payload())}"

    word = "skipping" if result.status == "skipped" else result.status
    line = f"{word}: [{result.host}]"
    if result.status == "ok" and task.specimen.action.endswith("debug"):
        return f"{line} => {json.dumps(result.payload(), indent=4)}"
    if result.has_items():
        return "\n".join(f"{line} => (item={item})" for item in LOOP_ITEMS)
    return line


def recap_line(host: str, counts: Counter[str]) -> str:
    columns = {**counts, "rescued": 0, "ignored": 0}
    return f"{host:26} : " + " ".join(f"{name}={count:<4}" for name, count in columns.items())
