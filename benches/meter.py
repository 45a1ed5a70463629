"""Measures the time that the callback takes, from inside Ansible. The cost of reading the clocks counts too.

This file is not imported. `metering.py` appends it to a copy of the callback, whose names it finds in `globals()`.
"""

import atexit
import json
import resource
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

# All are in seconds. "delay" is the time that the end of the run waits, and the others are CPU time.
metered_seconds = {
    "loading": time.thread_time() - globals()["loading_began"],
    "hooks": 0.0,
    "git": 0.0,
    "thread": 0.0,
    "delay": 0.0,
}


def metered(function: Callable[..., Any], figure: str, clock: Callable[[], float]) -> Callable[..., Any]:
    """Returns a function that also adds the time of each call to a figure."""

    def with_meter(*arguments: Any, **options: Any) -> Any:
        started = clock()
        returned = function(*arguments, **options)
        metered_seconds[figure] += clock() - started
        return returned

    with_meter.__name__ = function.__name__
    return with_meter


def meter_method(owner: type, method_name: str, figure: str, clock: Callable[[], float]) -> None:
    setattr(owner, method_name, metered(getattr(owner, method_name), figure, clock))


def cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def meter_callback() -> None:
    callback = globals()["CallbackModule"]
    hook_names = [name for name in vars(callback) if name.startswith("v2_")]
    for name in hook_names:
        meter_method(callback, name, "hooks", time.thread_time)
    meter_method(callback, "finish", "delay", time.perf_counter)
    meter_method(globals()["Sender"], "run", "thread", time.thread_time)
    globals()["git_output"] = metered(globals()["git_output"], "git", cpu_of_ended_children)


def write_metered_seconds() -> None:
    (Path.home() / "figures.json").write_text(json.dumps(metered_seconds))


meter_callback()
atexit.register(write_metered_seconds)
