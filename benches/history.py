"""Makes up the runs of a fleet. Every random choice is seeded, so they are the same each time."""

import datetime
import itertools
import random
import uuid
from collections.abc import Iterator

from .runs import Result, Run, Series, Step, Task
from .specimens import Specimen

VERBS = "Install Configure Create Check Restart Copy Render Remove Enable Verify Register Download".split()
ROLES = "nginx postgres redis haproxy docker kubelet etcd chrony sshd firewall backup exporter app worker".split()
NOUNS = "packages service directory config certificate user unit version socket volume limits hooks cron".split()
TASK_NAMES = [f"{role} : {verb} {role} {noun}" for role, verb, noun in itertools.product(ROLES, VERBS, NOUNS)]
HOSTS = [f"{role}-{number:03}.example.org" for role in ROLES for number in range(150)]

# There is a series for each pair of these. The average run has about 2,000 results.
HOST_COUNTS = (3, 6, 12, 20, 40)
TASK_COUNTS = (20, 40, 60, 90, 120, 160, 220, 300)

# A run that is dated in the future is ordered by its arrival, so every seed's year must be in the past.
FIRST_YEAR = 2000

RUN_FAILURE_PROBABILITY = 0.1
TASK_CHANGE_PROBABILITY = 0.05
HOSTS_PER_FAILURE = 2


class History:
    def __init__(self, specimens: list[Specimen]) -> None:
        self.specimens = specimens
        self.gathered_facts = specimens[0]
        self.failure = specimens[-1]
        self.rng = random.Random(3)

        self.series = []
        for number, (host_count, task_count) in enumerate(itertools.product(HOST_COUNTS, TASK_COUNTS)):
            self.series.append(self.new_series(f"deploy-{number}", host_count, task_count))
        # `runs` leaves this series out. Each of its runs has 100,000 results.
        self.fleet = self.new_series("fleet", host_count=500, task_count=200)

    def new_series(self, name: str, host_count: int, task_count: int) -> Series:
        first_host = self.rng.randrange(len(HOSTS) - host_count)
        hosts = HOSTS[first_host : first_host + host_count]

        weights = [specimen.weight for specimen in self.specimens]
        specimens = self.rng.choices(self.specimens, weights, k=task_count - 1)
        # Sorting keeps each role's tasks together.
        names = sorted(self.rng.sample(TASK_NAMES, len(specimens)))

        tasks = [Task("Gathering Facts", self.gathered_facts)]
        tasks += [Task(task_name, specimen) for task_name, specimen in zip(names, specimens, strict=True)]
        return Series(f"/srv/deploy/{name}.yml", hosts, tasks)

    def runs(self, result_count: int, seed: int = 0) -> Iterator[Run]:
        """Yields runs an hour apart, until they hold that many results. Each seed starts in a year of its own."""
        rng = random.Random(seed)
        started = datetime.datetime(FIRST_YEAR + seed, 1, 1, tzinfo=datetime.UTC)
        remaining = result_count
        while remaining > 0:
            started += datetime.timedelta(hours=1)
            run = self.run(rng.choice(self.series), started, rng, RUN_FAILURE_PROBABILITY)
            remaining -= run.result_count
            yield run

    def run(
        self, series: Series, started: datetime.datetime, rng: random.Random, failure_probability: float = 0
    ) -> Run:
        run_uuid = uuid.UUID(int=rng.getrandbits(128), version=4)
        failing_task = None
        if rng.random() < failure_probability:
            failing_task = rng.choice(series.tasks[1:])

        steps = []
        hosts = series.hosts
        task_started = started
        for task in series.tasks:
            failing_hosts = []
            if task is failing_task:
                # A host that fails takes no part in the later tasks.
                failing_hosts = hosts[:HOSTS_PER_FAILURE]
                hosts = hosts[HOSTS_PER_FAILURE:]

            status = random_status(task.specimen, rng)
            results = [Result(host, status, task.specimen.vary(rng)) for host in hosts]
            results += [Result(host, "failed", self.failure.vary(rng)) for host in failing_hosts]

            task_ended = task_started + random_duration(status, rng)
            steps.append(Step(task, task_started, task_ended, results))
            task_started = task_ended
        return Run(str(run_uuid), series, started, steps)


def random_status(specimen: Specimen, rng: random.Random) -> str:
    """A command reports a change every time. Any other module that can change something seldom has to."""
    if specimen.status != "changed" or specimen.action.endswith("command"):
        return specimen.status
    return "ok" if rng.random() > TASK_CHANGE_PROBABILITY else "changed"


def random_duration(status: str, rng: random.Random) -> datetime.timedelta:
    max_milliseconds = 90 if status == "skipped" else 2500
    return datetime.timedelta(milliseconds=rng.randrange(20, max_milliseconds))
