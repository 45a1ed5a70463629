"""Reading text logs: the parser alone, and whole imports."""

import contextlib
import itertools
import os
import re
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from ansible_parser.play import Play

from .bench import BINARY, ROOT, Bench, Figures, Row
from .history import History
from .servers import stored_bytes

USUAL_BYTES, LARGE_BYTES = 100_000_000, 1_000_000_000


def rows(bench: Bench, history: History) -> Iterator[Row]:
    generated = [run.text() for run in history.runs(200_000)]
    logs = [path.read_text(errors="replace") for path in sorted(bench.logs.iterdir())] if bench.logs else generated
    usual = repeated(logs, USUAL_BYTES, bench.folder())
    speed = bench.alternate({"ours": lambda: parse(usual)})["ours"]["speed"]
    yield Row("Parsing text alone, one core", "100 MB/s", f"{speed:.0f} MB/s")

    # The peer reads neither times nor payloads.
    plain = [re.sub(r"^(\w+day \d| +\S+:|}).*\n| => .*|: FAILED!.*", "", log, flags=re.M) for log in generated]
    simple = repeated(plain, USUAL_BYTES, bench.folder())
    ours, theirs = bench.alternate({"ours": lambda: parse(simple), "peer": lambda: parse_by_peer(plain)}).values()
    beside = f"ansible-output-parser: {theirs['speed']:.0f} MB/s, {ours['speed'] / theirs['speed']:.1f} times slower"
    yield Row(
        "The same on the plain logs that the peer can read", "10 times the peer", f"{ours['speed']:.0f} MB/s", beside
    )

    count = backfill(usual, bench.folder())["results"]
    bare = {"bare": lambda: {"seconds": part("insert", str(bench.folder() / "bare.db"), f"{count:.0f}")}}
    ours, floor = bench.alternate({"ours": lambda: backfill(usual, bench.folder()), **bare}).values()
    beside = f"Bare inserts: {count / floor['seconds']:,.0f}/s, {ours['seconds'] / floor['seconds']:.1f} times quicker"
    target = "100,000/s; within 5 times of bare inserts"
    yield Row("Backfill of 100 MB into SQLite", target, f"{count / ours['seconds']:,.0f} results/s", beside)
    large = backfill(repeated(logs, LARGE_BYTES, bench.folder()), bench.folder())
    yield Row(
        f"Its peak memory at 1 GB, {large['results'] / 1e6:.0f} million results", "150 MB", f"{large['peak']:.0f} MB"
    )
    once = backfill(repeated(logs, 1, bench.folder()), bench.folder())
    sizes = [figures["bytes"] / figures["results"] for figures in (once, ours)]
    yield Row(
        "Disk per imported result", "100 bytes", f"{sizes[0]:.0f} bytes", f"Repeated to 100 MB: {sizes[1]:.0f} bytes"
    )


def repeated(logs: list[str], size: int, folder: Path) -> Path:
    """One file of whole copies. Each has other years, or it would be taken for the same runs again."""
    text = "".join(f"$ ansible-playbook site-{number % 40}.yml\n{log}\n" for number, log in enumerate(logs))
    pieces = [piece.encode() for piece in re.split(r"\b20[0-9]{2}(?=-[0-9]{2}-| +[0-9]{2}:)", text)]
    with (folder / "ansible.log").open("wb") as file:
        for year in itertools.takewhile(lambda _: file.tell() < size, itertools.count(2000)):
            file.write(str(year).encode().join(pieces))
    return folder / "ansible.log"


def part(*arguments: str) -> float:
    command = ["cargo", "bench", "--locked", "--quiet", "--profile", "dist", "--bench", "parts", "--", *arguments]
    return float(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)


def parse(log: Path) -> Figures:
    return {"speed": log.stat().st_size / 1e6 / part("parse", str(log))}


def parse_by_peer(logs: list[str]) -> Figures:
    started = time.perf_counter()
    assert all(Play(log).plays() for log in logs)
    return {"speed": sum(map(len, logs)) / 1e6 / (time.perf_counter() - started)}


def backfill(log: Path, folder: Path) -> Figures:
    file, started, peak = folder / "history.db", time.perf_counter(), 0
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(
        [BINARY, "import", "--db", file, log], env={"HOME": str(folder)}, stdout=quiet, stderr=quiet
    )
    # The peak that `wait` reports may be this process's own, from before the exec.
    while process.poll() is None:
        peak = max([peak, *map(int, re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()))])
        time.sleep(0.01)
    figures = {"seconds": time.perf_counter() - started, "peak": peak * 1024 / 1e6, "bytes": stored_bytes(file)}
    assert process.returncode == os.EX_OK
    with contextlib.closing(sqlite3.connect(file)) as db:
        figures["results"] = db.execute("SELECT count(*) FROM results").fetchone()[0]
    shutil.rmtree(folder)
    return figures
