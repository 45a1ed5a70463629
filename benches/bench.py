"""What all parts share: the settings, scratch folders, and the way that contenders take turns."""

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
PEERS = Path(sys.executable).parent

Figures = dict[str, float]


class Row(NamedTuple):
    measure: str
    target: str
    playlog: str
    beside: str = ""


@dataclass
class Bench:
    scratch: Path
    rounds: int
    results: int
    logs: Path | None

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def alternate(self, contenders: Mapping[str, Callable[[], Figures]]) -> dict[str, Figures]:
        """The median of each figure. Taking turns spreads a noisy minute over all the contenders."""
        rounds = [{name: measure() for name, measure in contenders.items()} for _ in range(self.rounds)]
        return {
            name: {figure: statistics.median(turn[name][figure] for turn in rounds) for figure in rounds[0][name]}
            for name in contenders
        }


def p99(values: Sequence[float]) -> float:
    return sorted(values)[(len(values) - 1) * 99 // 100]


def mention(text: str) -> None:
    """For detail that has no place in the table."""
    print(text, file=sys.stderr, flush=True)
