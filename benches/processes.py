"""Reads a process's CPU and memory from the kernel."""

import contextlib
import os
import subprocess
import time
from pathlib import Path

from .bench import MEGABYTE, Figures

MEMORY_SAMPLE_SECONDS = 0.01


def measure_command(command: list[str | Path], home: Path) -> Figures:
    """Samples the command's memory until it ends. The peak that `wait4` gives may be Python's, from before the exec."""
    started = time.perf_counter()
    process = subprocess.Popen(command, env={"HOME": str(home)}, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0.0
    while process.poll() is None:
        peak = max(peak, memory_megabytes(process.pid, "VmHWM"))
        time.sleep(MEMORY_SAMPLE_SECONDS)
    assert process.returncode == os.EX_OK
    return {"seconds": time.perf_counter() - started, "peak": peak}


def children_of(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def cpu_seconds_of(pids: list[int]) -> float:
    seconds = 0.0
    for pid in pids:
        # A process may end while the others are read.
        with contextlib.suppress(OSError):
            seconds += time.clock_gettime(cpu_clock_id(pid))
    return seconds


def cpu_clock_id(pid: int) -> int:
    """Returns Linux's id for a process's CPU clock, as C's `clock_getcpuclockid` does. Python lacks that function."""
    scheduler_clock = 2
    return (~pid << 3) | scheduler_clock


def memory_megabytes(pid: int, field: str) -> float:
    """Reads a line of the process's status such as "VmRSS:  2048 kB". A process that has ended has no such line."""
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith(f"{field}:"):
            kibibytes = int(line.split()[1])
            return kibibytes * 1024 / MEGABYTE
    return 0
