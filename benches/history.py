"""A made-up fleet's runs, the same each time: as events, and as the text that Ansible would have printed."""

import datetime
import itertools
import json
import random
import uuid
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .specimens import Specimen

VERBS = "Install Configure Create Check Restart Copy Render Remove Enable Verify Register Download".split()
ROLES = "nginx postgres redis haproxy docker kubelet etcd chrony sshd firewall backup exporter app worker".split()
NOUNS = "packages service directory config certificate user unit version socket volume limits hooks cron".split()
HOSTS = [f"{role}-{number:03}.example.org" for role in ROLES for number in range(150)]
# The hosts and tasks of each series. A run has about 2,000 results.
SHAPES = list(itertools.product((3, 6, 12, 20, 40), (20, 40, 60, 90, 120, 160, 220, 300)))
FAILING_RUNS, CHANGING_TASKS = 0.1, 0.05


class Task(NamedTuple):
    name: str
    specimen: Specimen


class Result(NamedTuple):
    host: str
    status: str
    fields: str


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
    # Each task with its start, its end and its results.
    steps: list[tuple[Task, datetime.datetime, datetime.datetime, list[Result]]]

    @property
    def size(self) -> int:
        return sum(len(results) for *_, results in self.steps)

    def recap(self) -> dict[str, Counter[str]]:
        rows = {host: Counter(ok=0, changed=0, unreachable=0, failed=0, skipped=0) for host in self.series.hosts}
        for *_, results in self.steps:
            for host, status, _ in results:
                rows[host][status] += 1
                rows[host]["ok"] += status == "changed"
        return rows

    def events(self) -> list[bytes]:
        def event(kind: str, **fields: object) -> str:
            return json.dumps({"type": kind, **fields}, separators=(",", ":"))[1:-1]

        playbook, at = self.series.playbook, self.started.isoformat()
        facts = {"playbook": playbook, "inventory": "prod", "user": "deploy", "ansible_version": "2.19.0"}
        lines = [
            event("run_start", format=1, at=at, labels=["prod"], **facts),
            event("play_start", name="Deploy", at=at),
        ]
        for number, ((name, specimen), start, end, results) in enumerate(self.steps, 1):
            role, times = name.partition(" : ")[0], [time.isoformat(timespec="milliseconds") for time in (start, end)]
            place = {"role": role, "path": f"/srv/deploy/roles/{role}/tasks/main.yml", "line": number * 7}
            lines.append(event("task_start", play=1, at=times[0], name=name, action=specimen.action, **place))
            head = event("result", task=number, started_at=times[0], at=times[1])
            for host, status, fields in results:
                changed = "true" if status == "changed" else "false"
                lines.append(f'{head},"host":"{host}","status":"{status}","changed":{changed},{fields}')
        lines += [event("recap", hosts=self.recap()), event("run_end", ending="finished", at=times[1])]
        return [f'{{"seq":{seq},{line}}}\n'.encode() for seq, line in enumerate(lines, 1)]

    def text(self) -> str:
        """At the default verbosity, with the times of `profile_tasks`."""
        lines = ["\nPLAY [Deploy] ".ljust(81, "*")]
        for (name, specimen), start, _, results in self.steps:
            elapsed = f"{datetime.datetime.min + (start - self.started):%H:%M:%S.%f}"[1:-3]
            lines.append(f"\nTASK [{name}] ***".ljust(81, "*"))
            lines.append(f"{start:%A %d %B %Y  %H:%M:%S} +0000 (0:00:00.250)       {elapsed} ".ljust(80, "*"))
            for host, status, fields in results:
                line = f"{'skipping' if status == 'skipped' else status}: [{host}]"
                if status == "failed":
                    line = f"fatal: [{host}]: FAILED! => {json.dumps(json.loads(f'{{{fields}}}')['payload'])}"
                elif status == "ok" and specimen.action.endswith("debug"):
                    line += f" => {json.dumps(json.loads(f'{{{fields}}}')['payload'], indent=4)}"
                elif fields.endswith("]"):
                    line = "\n".join(f"{line} => (item={item})" for item in ("logs", "cache", "run"))
                lines.append(line)
        lines.append("\nPLAY RECAP ".ljust(81, "*"))
        for host, row in self.recap().items():
            counts = {**row, "rescued": 0, "ignored": 0}
            lines.append(f"{host:26} : " + " ".join(f"{name}={count:<4}" for name, count in counts.items()))
        return "\n".join(lines) + "\n\n"


class History:
    def __init__(self, specimens: list[Specimen]) -> None:
        self.specimens, self.chance = specimens, random.Random(3)
        self.series = [self.new_series(f"deploy-{number}", *shape) for number, shape in enumerate(SHAPES)]
        self.fleet = self.new_series("fleet", 500, 200)

    def new_series(self, name: str, host_count: int, task_count: int) -> Series:
        chance, first = self.chance, self.chance.randrange(len(HOSTS) - host_count)
        kinds = chance.choices(self.specimens, [specimen.weight for specimen in self.specimens], k=task_count - 1)
        names = [f"{role} : {verb} {role} {noun}" for role in ROLES for verb in VERBS for noun in NOUNS]
        tasks = [
            Task("Gathering Facts", self.specimens[0]),
            *map(Task, sorted(chance.sample(names, len(kinds))), kinds),
        ]
        return Series(f"/srv/deploy/{name}.yml", HOSTS[first : first + host_count], tasks)

    def runs(self, results: int, seed: int = 0) -> Iterator[Run]:
        """An hour apart, until they hold so many results. Each seed has its own stretch of time."""
        chance = random.Random(seed)
        started = datetime.datetime(2020 + seed, 1, 1, tzinfo=datetime.UTC)
        while results > 0:
            started += datetime.timedelta(hours=1)
            yield (run := self.run(chance.choice(self.series), started, chance, FAILING_RUNS))
            results -= run.size

    def run(self, series: Series, started: datetime.datetime, chance: random.Random, risk: float = 0) -> Run:
        run = Run(str(uuid.UUID(int=chance.getrandbits(128), version=4)), series, started, [])
        hosts, at = series.hosts, started
        breaking = chance.choice(series.tasks[1:]) if chance.random() < risk else None
        for task in series.tasks:
            specimen, status = task.specimen, task.specimen.status
            # Only a command reports a change every time.
            if status == "changed" and not specimen.action.endswith("command") and chance.random() > CHANGING_TASKS:
                status = "ok"
            failing, hosts = (hosts[:2], hosts[2:]) if task is breaking else ([], hosts)
            results = [Result(host, status, specimen.vary(chance)) for host in hosts]
            results += [Result(host, "failed", self.specimens[-1].vary(chance)) for host in failing]
            start, at = (
                at,
                at + datetime.timedelta(milliseconds=chance.randrange(20, 90 if status == "skipped" else 2500)),
            )
            run.steps.append((task, start, at, results))
        return run


def batches(run: Run, size: int) -> Iterator[tuple[str, bytes]]:
    """Paths and bodies, with so many events in each."""
    events = run.events()
    for first in range(0, len(events), size):
        yield f"/api/v1/runs/{run.uuid}/events", b"".join(events[first : first + size])
