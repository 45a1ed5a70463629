"""What recording costs a real playbook, in CPU, in delay and on disk."""

import json
from collections.abc import Iterator
from pathlib import Path

import ara.setup

from .bench import ROOT, Bench, Figures, Row, mention
from .history import History
from .playbook import CALLBACK, run_playbook, with_playlog
from .servers import Ara, Playlog, Server, stored_bytes

HOSTS = 20
LIGHT = [
    'debug: {msg: "Step STEP on {{ inventory_hostname }}"}',
    'set_fact: {step_STEP: "{{ inventory_hostname }}"}',
    "debug: {msg: never}, when: inventory_hostname == ''",
    "debug: {var: inventory_hostname}",
    "assert: {that: inventory_hostname is defined}",
]
COMMANDS = ["command: uname -sr", "command: date +%s.%N", "command: df -k /"]


def rows(bench: Bench, _: History) -> Iterator[Row]:
    light = compare(bench, LIGHT, 50)
    yield from cpu_rows("20 hosts x 50 light tasks", light, "2%", "1/25")
    yield Row("Delay at the end of a run", "50 ms", f"{light['playlog']['delay'] * 1000:.0f} ms")
    commands = compare(bench, COMMANDS, 9)
    yield from cpu_rows("20 hosts x 9 `command` tasks", commands, "", "")
    for name, figures in (("light", light), ("`command`", commands)):
        ours, theirs = figures["playlog"]["bytes"], figures["ara"]["bytes"]
        beside = f"ARA: {theirs:.0f} bytes, {theirs / ours:.1f} times as much"
        yield Row(f"Disk per {name} result, recorded live", "1/5 of ARA", f"{ours:.0f} bytes", beside)


def cpu_rows(work: str, figures: dict[str, Figures], share: str, fraction: str) -> Iterator[Row]:
    bare, ours, theirs = figures["bare"]["ansible"], figures["playlog"], figures["ara"]
    mention(f"{work}: {figures}")
    callback = ours["loading"] + ours["hooks"] + ours["thread"]
    yield Row(f"Callback's CPU, {work}", share, f"{callback / bare:.1%}", f"The bare run: {bare:.1f} s")
    with_daemon, added = callback + ours["daemon"], theirs["ansible"] - bare + theirs["daemon"]
    beside = f"ARA adds {added / bare:.0%}, {added / with_daemon:.0f} times as much"
    if not fraction:
        beside = f"ARA's daemon alone: {theirs['daemon'] / bare:.1%}. Its callback's share is lost in noise"
    yield Row("The same with the daemon's", fraction and f"{fraction} of ARA", f"{with_daemon / bare:.1%}", beside)


def compare(bench: Bench, actions: list[str], task_count: int) -> dict[str, Figures]:
    home = bench.folder()
    tasks = (
        f"  - {{name: Step STEP, {actions[step % len(actions)]}}}\n".replace("STEP", str(step))
        for step in range(task_count)
    )
    playbook = home / "site.yml"
    playbook.write_text("- hosts: all\n  gather_facts: false\n  tasks:\n" + "".join(tasks))

    def run(settings: dict[str, str], server: Server) -> Figures:
        before = server.cpu_seconds()
        return {"ansible": run_playbook(playbook, HOSTS, home, settings), "daemon": server.cpu_seconds() - before}

    with Playlog(bench.folder()) as ours, Ara(bench.folder()) as theirs:
        metered = with_playlog(ours.url, metered_callback(bench.folder()))
        with_ara = {"ANSIBLE_CALLBACK_PLUGINS": ara.setup.callback_plugins, "ARA_API_CLIENT": "http"}
        with_ara["ARA_API_SERVER"] = theirs.url
        # The first run compiles Python and warms the daemon, and its rows fill pages that an empty database has.
        run(metered, ours), run(with_ara, theirs)
        sizes = [stored_bytes(server.file) for server in (ours, theirs)]
        figures = bench.alternate(
            {
                "bare": lambda: {"ansible": run_playbook(playbook, HOSTS, home, {})},
                "playlog": lambda: run(metered, ours) | json.loads((home / "figures.json").read_text()),
                "ara": lambda: run(with_ara, theirs),
            }
        )
        per_run = HOSTS * task_count
        stored = [sum(run["counts"].values()) for run in ours.client().json("/api/v1/runs")["items"]]
        assert sum(stored) == theirs.client().json("/api/v1/results")["count"] == per_run * (bench.rounds + 1)
        for name, server, size in zip(("playlog", "ara"), (ours, theirs), sizes, strict=True):
            figures[name]["bytes"] = (stored_bytes(server.file) - size) / (per_run * bench.rounds)
    return figures


def metered_callback(folder: Path) -> Path:
    first = "from __future__ import annotations\n"
    source = CALLBACK.read_text().replace(first, f"{first}import time\nloading_began = time.thread_time()\n")
    (folder / "playlog.py").write_text(source + (ROOT / "benches/meter.py").read_text())
    return folder
