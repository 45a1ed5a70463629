"""Measures what recording costs a real playbook, in CPU, in delay and on disk."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import ara.setup

from .bench import Bench, Figures, Row, log_detail
from .history import History
from .metering import HOST_COUNT, measure_playlog, measure_recording, write_metered_callback
from .playbook import run_playbook
from .servers import Ara, Playlog, stored_bytes

# These run on the controller and take little time, so the callback's share is at its largest.
# STEP stands for the task's number.
LIGHT_ACTIONS = [
    'debug: {msg: "Step STEP on {{ inventory_hostname }}"}',
    'set_fact: {step_STEP: "{{ inventory_hostname }}"}',
    "debug: {msg: never}, when: inventory_hostname == ''",
    "debug: {var: inventory_hostname}",
    "assert: {that: inventory_hostname is defined}",
]
COMMAND_ACTIONS = ["command: uname -sr", "command: date +%s.%N", "command: df -k /"]


class Comparison(NamedTuple):
    """The figures of one playbook with no recording, with playlog and with ARA. All times are in seconds."""

    bare: Figures
    playlog: Figures
    ara: Figures

    def callback_cpu(self) -> float:
        return self.playlog["callback"]

    def playlog_cpu(self) -> float:
        return self.callback_cpu() + self.playlog["daemon"]

    def ara_cpu(self) -> float:
        return self.ara["ansible"] - self.bare["ansible"] + self.ara["daemon"]

    def share_of_bare_run(self, cpu_seconds: float) -> float:
        return cpu_seconds / self.bare["ansible"]


def rows(bench: Bench, _: History) -> Iterator[Row]:
    light = compare(bench, LIGHT_ACTIONS, task_count=50)
    yield callback_cpu_row("20 hosts x 50 light tasks", light)
    ara_share = light.share_of_bare_run(light.ara_cpu())
    beside = f"ARA adds {ara_share:.0%}, {light.ara_cpu() / light.playlog_cpu():.0f} times as much"
    yield total_cpu_row(light, beside)
    yield Row("Delay at the end of a run", f"{light.playlog['delay'] * 1000:.0f} ms")

    commands = compare(bench, COMMAND_ACTIONS, task_count=3)
    yield callback_cpu_row("20 hosts x 3 `command` tasks", commands)
    ara_daemon_share = commands.share_of_bare_run(commands.ara["daemon"])
    beside = f"ARA's daemon alone: {ara_daemon_share:.1%}. Its callback's share is lost in noise"
    yield total_cpu_row(commands, beside)

    yield disk_row("light", light)
    yield disk_row("`command`", commands)


def callback_cpu_row(workload: str, comparison: Comparison) -> Row:
    log_detail(f"{workload}: {comparison}")
    share = comparison.share_of_bare_run(comparison.callback_cpu())
    return Row(f"Callback's CPU, {workload}", f"{share:.1%}", f"The bare run: {comparison.bare['ansible']:.1f} s")


def total_cpu_row(comparison: Comparison, beside: str) -> Row:
    share = comparison.share_of_bare_run(comparison.playlog_cpu())
    return Row("The same with the daemon's", f"{share:.1%}", beside)


def disk_row(kind: str, comparison: Comparison) -> Row:
    ours = comparison.playlog["bytes"]
    theirs = comparison.ara["bytes"]
    beside = f"ARA: {theirs:.0f} bytes, {theirs / ours:.1f} times as much"
    return Row(f"Disk per {kind} result, recorded live", f"{ours:.0f} bytes", beside)


def compare(bench: Bench, actions: list[str], task_count: int) -> Comparison:
    playbook = write_playbook(bench.new_folder(), actions, task_count)
    results_per_run = HOST_COUNT * task_count

    with Playlog(bench.new_folder()) as ours, Ara(bench.new_folder()) as theirs:
        callback_folder = write_metered_callback(bench.new_folder())

        # The first run compiles Python and warms the daemon, and its rows fill pages that an empty database has.
        measure_playlog(playbook, ours, callback_folder)
        measure_ara(playbook, theirs)
        our_bytes_before = stored_bytes(ours.database_file)
        their_bytes_before = stored_bytes(theirs.database_file)

        figures = bench.alternate(
            {
                "bare": lambda: {"ansible": run_playbook(playbook, HOST_COUNT, playbook.parent, {})},
                "playlog": lambda: measure_playlog(playbook, ours, callback_folder),
                "ara": lambda: measure_ara(playbook, theirs),
            }
        )

        measured_results = results_per_run * bench.rounds
        assert ours.result_count() == theirs.result_count() == measured_results + results_per_run
        figures["playlog"]["bytes"] = (stored_bytes(ours.database_file) - our_bytes_before) / measured_results
        figures["ara"]["bytes"] = (stored_bytes(theirs.database_file) - their_bytes_before) / measured_results
    return Comparison(**figures)


def measure_ara(playbook: Path, daemon: Ara) -> Figures:
    settings = {
        "ANSIBLE_CALLBACK_PLUGINS": ara.setup.callback_plugins,
        "ARA_API_CLIENT": "http",
        "ARA_API_SERVER": daemon.url,
    }
    return measure_recording(playbook, daemon, settings, HOST_COUNT)


def write_playbook(folder: Path, actions: list[str], task_count: int) -> Path:
    """Writes a playbook whose tasks cycle through the actions."""
    text = "- hosts: all\n  gather_facts: false\n  tasks:\n"
    for step in range(task_count):
        action = actions[step % len(actions)].replace("STEP", str(step))
        text += f"  - {{name: Step {step}, {action}}}\n"

    playbook = folder / "site.yml"
    playbook.write_text(text)
    return playbook
