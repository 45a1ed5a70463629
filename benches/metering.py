"""Runs a playbook with a copy of the callback that measures itself."""

import json
from pathlib import Path
from typing import NamedTuple

from .bench import ROOT, Bench, Figures, log_detail
from .playbook import CALLBACK, playlog_settings, run_playbook
from .servers import Playlog, Server

HOST_COUNT = 20


class CallbackCost(NamedTuple):
    """The CPU of the callback, and that of the same run without it."""

    seconds: float
    bare_seconds: float

    def share(self) -> float:
        return self.seconds / self.bare_seconds


def measure_playlog(playbook: Path, daemon: Playlog, callback_folder: Path, host_count: int = HOST_COUNT) -> Figures:
    figures = measure_recording(playbook, daemon, playlog_settings(daemon.url, callback_folder), host_count)
    # meter.py writes this file in Ansible's home folder, which is the playbook's.
    metered: Figures = json.loads((playbook.parent / "figures.json").read_text())
    metered["callback"] = metered["loading"] + metered["hooks"] + metered["git"] + metered["thread"]
    return figures | metered


def measure_recording(playbook: Path, daemon: Server, settings: dict[str, str], host_count: int) -> Figures:
    daemon_before = daemon.cpu_seconds()
    ansible_seconds = run_playbook(playbook, host_count, playbook.parent, settings)
    return {"ansible": ansible_seconds, "daemon": daemon.cpu_seconds() - daemon_before}


def write_metered_callback(folder: Path) -> Path:
    """Writes a copy of the callback that reads the clock before its imports and ends with meter.py."""
    first_statement = "from __future__ import annotations\n"
    start_clock = "import time\nloading_began = time.thread_time()\n"
    source = CALLBACK.read_text().replace(first_statement, first_statement + start_clock)
    (folder / "playlog.py").write_text(source + (ROOT / "benches/meter.py").read_text())
    return folder


def callback_cost(bench: Bench, playbook: Path, host_count: int) -> CallbackCost:
    callback_folder = write_metered_callback(bench.new_folder())
    with Playlog(bench.new_folder()) as daemon:
        # The first run compiles Python.
        measure_playlog(playbook, daemon, callback_folder, host_count)
        figures = bench.alternate(
            {
                "bare": lambda: {"ansible": run_playbook(playbook, host_count, playbook.parent, {})},
                "playlog": lambda: measure_playlog(playbook, daemon, callback_folder, host_count),
            }
        )
    log_detail(f"the callback's cost: {figures}")
    return CallbackCost(figures["playlog"]["callback"], figures["bare"]["ansible"])
