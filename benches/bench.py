"""What all parts share: the settings, scratch folders, and the repeating of measurements."""

import math
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).absolute()
BINARY = Path(os.environ.get("PLAYLOG_BENCH_BINARY", TARGET / "dist/playlog"))
# This is release 0.1.0, which benches/run builds.
FIRST_RELEASE = Path(os.environ.get("PLAYLOG_BENCH_FIRST_RELEASE", TARGET / "first-release/release/playlog"))
# Ansible and ARA are installed in the environment that runs the benchmarks.
PEER_PROGRAMS = Path(sys.executable).parent

MEGABYTE = 1_000_000

# The numbers that one measurement gives, by name.
Figures = dict[str, float]


class Row(NamedTuple):
    """A row of the printed table."""

    measure: str
    playlog: str
    beside: str = ""


@dataclass
class Bench:
    scratch: Path
    # How many times each measurement is made.
    rounds: int
    # The number of results in the large history.
    results: int
    # The number of runs in the history of ansible-pull.
    pull_runs: int
    # A folder of logs to import in place of generated ones.
    logs: Path | None

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def alternate(self, contenders: Mapping[str, Callable[[], Figures]]) -> dict[str, Figures]:
        """Measures each contender once in each round, and returns the medians of each one's figures.

        Alternating spreads a noisy minute over all the contenders.
        """
        samples: dict[str, list[Figures]] = {name: [] for name in contenders}
        for _ in range(self.rounds):
            for name, measure in contenders.items():
                samples[name].append(measure())
        return {name: medians(samples[name]) for name in contenders}

    def repeat(self, measure: Callable[[], Figures]) -> Figures:
        """Makes one measurement in each round, and returns the medians of its figures."""
        return medians([measure() for _ in range(self.rounds)])


def medians(samples: list[Figures]) -> Figures:
    return {name: statistics.median(sample[name] for sample in samples) for name in samples[0]}


def p99(values: Sequence[float]) -> float:
    """Of fewer than a hundred values, this is the highest."""
    return sorted(values)[math.ceil(len(values) * 99 / 100) - 1]


def log_detail(text: str) -> None:
    """Prints detail that has no place in the table."""
    print(text, file=sys.stderr, flush=True)
