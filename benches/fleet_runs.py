"""Makes up runs of shapes that `history.py` lacks: very wide, very long, or very many. Their results are small."""

import datetime
import json
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .runs import Batch, batches_of, event, timestamp
from .specimens import json_members

FIRST_NIGHT = datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC)
HOSTS_PER_RACK = 40


class Outcome(NamedTuple):
    status: str
    # The result's further fields, as the members of a JSON object.
    members: str


def outcome(status: str, **payload: object) -> Outcome:
    return Outcome(status, json_members({"changed": status == "changed", "payload": payload}))


OK = outcome("ok", changed=False)
UNREACHABLE = outcome("unreachable", msg="Failed to connect to the host via ssh: Connection timed out")
FAILED = outcome("failed", msg="No space left on device", rc=1)


@dataclass
class PlainTask:
    name: str
    action: str = "ansible.builtin.template"
    usual: Outcome = OK
    # The hosts on which it turns out otherwise.
    exceptions: Mapping[str, Outcome] = field(default_factory=dict)


@dataclass
class PlainRun:
    started: datetime.datetime
    hosts: list[str]
    tasks: list[PlainTask]
    metadata: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.uuid = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{self.started} {self.hosts[0]} {self.metadata}"))

    def events(self) -> Iterator[str]:
        at = timestamp(self.started)
        metadata = {
            "playbook": "/srv/deploy/site.yml",
            "inventory": "prod",
            "ansible_version": "2.19.0",
            **self.metadata,
        }
        yield event("run_start", format=1, at=at, **metadata)
        yield event("play_start", name="Deploy", at=at)
        yield event("selection", host_sets=list(racks_of(self.hosts)))

        counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        hosts = self.hosts
        for number, task in enumerate(self.tasks, 1):
            # There are millions of events, so they are joined as text.
            place = f'"path":"/srv/deploy/site.yml","line":{number * 4},"at":"{at}"'
            yield f'"type":"task_start","play":1,"name":"{task.name}","action":"{task.action}",{place}'
            common = f'"type":"result","task":{number},"started_at":"{at}","at":"{at}"'
            for host in hosts:
                status, members = task.exceptions.get(host, task.usual)
                counts[host][status] += 1
                yield f'{common},"host":"{host}","status":"{status}",{members}'
            if task.exceptions:
                hosts = [host for host in hosts if task.exceptions.get(host) not in (FAILED, UNREACHABLE)]

        yield event("selection", is_final=True)
        yield '"type":"recap","hosts":' + json.dumps({host: recap_row(counts[host]) for host in self.hosts})
        yield event("run_end", ending="finished", at=at)

    def batches(self, events_per_batch: int = 1000) -> Iterator[Batch]:
        return batches_of(self.uuid, self.events(), events_per_batch)


def recap_row(counts: Counter[str]) -> dict[str, int]:
    row = {status: counts[status] for status in ("changed", "unreachable", "failed")}
    return row | {"ok": counts["ok"] + counts["changed"]}


def racks_of(hosts: list[str]) -> Iterator[dict[str, list[str]]]:
    for first in range(0, len(hosts), HOSTS_PER_RACK):
        names = hosts[first : first + HOSTS_PER_RACK]
        yield {"names": names, "groups": [rack_of(names[0])]}


def rack_of(first_host: str) -> str:
    """A rack is named after its first host."""
    return f"rack_{first_host[5:9]}"


def host_names(count: int) -> list[str]:
    return [f"node-{number:05}.example.org" for number in range(count)]


def steps(count: int) -> list[PlainTask]:
    return [PlainTask(f"Step {number}") for number in range(count)]


def night(number: int) -> datetime.datetime:
    return FIRST_NIGHT + datetime.timedelta(days=number)
