"""Measures the reading of text logs: the parser alone, and whole imports."""

import contextlib
import re
import shutil
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from ansible_parser.play import Play

from .bench import BINARY, MEGABYTE, ROOT, Bench, Figures, Row
from .history import History
from .processes import measure_command
from .servers import stored_bytes

GENERATED_RESULTS = 200_000
USUAL_LOG_BYTES = 100 * MEGABYTE
LARGE_LOG_BYTES = 1000 * MEGABYTE
PLAYBOOK_NAME_COUNT = 40

# Matches what ansible-output-parser cannot read: a line of times ("Monday 01 June ..."), a line inside a payload
# ('    "msg": "ready"' or "}"), and the payload at the end of a result's line (" => {..." or ": FAILED! => {...").
TIMES_AND_PAYLOADS = re.compile(r"^(\w+day \d| +\S+:|}).*\n| => .*|: FAILED!.*", re.M)
# Matches the year in "2024-05-01" and in "01 May 2024  09:00:00".
YEAR = re.compile(r"\b20[0-9]{2}(?=-[0-9]{2}-| +[0-9]{2}:)")


def rows(bench: Bench, history: History) -> Iterator[Row]:
    generated = [run.console_text() for run in history.runs(GENERATED_RESULTS)]
    logs = generated
    if bench.logs:
        logs = [path.read_text(errors="replace") for path in sorted(bench.logs.iterdir())]
    usual_log = write_repeated(logs, USUAL_LOG_BYTES, bench.new_folder())

    speed = bench.repeat(lambda: measure_parser(usual_log))["speed"]
    yield Row("Parsing text alone, one core", f"{speed:.0f} MB/s")
    yield peer_parser_row(bench, generated)
    yield from import_rows(bench, logs, usual_log)


def peer_parser_row(bench: Bench, generated: list[str]) -> Row:
    plain_logs = [TIMES_AND_PAYLOADS.sub("", log) for log in generated]
    plain_file = write_repeated(plain_logs, USUAL_LOG_BYTES, bench.new_folder())

    figures = bench.alternate(
        {"playlog": lambda: measure_parser(plain_file), "peer": lambda: measure_peer_parser(plain_logs)}
    )
    ours = figures["playlog"]["speed"]
    theirs = figures["peer"]["speed"]
    return Row(
        "The same on the plain logs that the peer can read",
        f"{ours:.0f} MB/s",
        f"ansible-output-parser: {theirs:.0f} MB/s, {ours / theirs:.1f} times slower",
    )


def import_rows(bench: Bench, logs: list[str], usual_log: Path) -> Iterator[Row]:
    count = int(measure_import(bench, usual_log)["results"])
    figures = bench.alternate(
        {"import": lambda: measure_import(bench, usual_log), "bare": lambda: measure_bare_inserts(bench, count)}
    )
    usual = figures["import"]
    bare_seconds = figures["bare"]["seconds"]
    yield Row(
        "Backfill of 100 MB into SQLite",
        f"{count / usual['seconds']:,.0f} results/s",
        f"Bare inserts: {count / bare_seconds:,.0f}/s, {usual['seconds'] / bare_seconds:.1f} times quicker",
    )

    large = measure_import(bench, write_repeated(logs, LARGE_LOG_BYTES, bench.new_folder()))
    millions = large["results"] / 1_000_000
    yield Row(f"Its peak memory at 1 GB, {millions:.0f} million results", f"{large['peak']:.0f} MB")

    one_copy = measure_import(bench, write_repeated(logs, min_bytes=1, folder=bench.new_folder()))
    yield Row(
        "Disk per imported result",
        f"{one_copy['bytes'] / one_copy['results']:.0f} bytes",
        f"Repeated to 100 MB: {usual['bytes'] / usual['results']:.0f} bytes",
    )


def write_repeated(logs: list[str], min_bytes: int, folder: Path) -> Path:
    """Writes whole copies of the logs to one file. Each has its own year, or it would be taken for the same runs."""
    text = "".join(
        f"$ ansible-playbook site-{number % PLAYBOOK_NAME_COUNT}.yml\n{log}\n" for number, log in enumerate(logs)
    )
    between_years = [piece.encode() for piece in YEAR.split(text)]

    path = folder / "ansible.log"
    year = 2000
    with path.open("wb") as file:
        while file.tell() < min_bytes:
            file.write(str(year).encode().join(between_years))
            year += 1
    return path


def run_rust_benchmark(*arguments: str) -> float:
    """Runs benches/parts.rs, and returns the seconds that it measured."""
    command = ["cargo", "bench", "--locked", "--quiet", "--profile", "dist", "--bench", "parts", "--", *arguments]
    return float(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)


def measure_parser(log: Path) -> Figures:
    seconds = run_rust_benchmark("parse", str(log))
    return {"speed": log.stat().st_size / MEGABYTE / seconds}


def measure_peer_parser(logs: list[str]) -> Figures:
    started = time.perf_counter()
    for log in logs:
        assert Play(log).plays()
    seconds = time.perf_counter() - started
    return {"speed": sum(map(len, logs)) / MEGABYTE / seconds}


def measure_bare_inserts(bench: Bench, row_count: int) -> Figures:
    database = bench.new_folder() / "bare.db"
    return {"seconds": run_rust_benchmark("insert", str(database), str(row_count))}


def measure_import(bench: Bench, log: Path, binary: Path = BINARY) -> Figures:
    folder = bench.new_folder()
    database = folder / "history.db"
    figures = measure_command([binary, "import", "--db", database, log], folder)

    with contextlib.closing(sqlite3.connect(database)) as db:
        [result_count] = db.execute("SELECT count(*) FROM results").fetchone()
    figures |= {"bytes": stored_bytes(database), "results": result_count}
    shutil.rmtree(folder)
    return figures
