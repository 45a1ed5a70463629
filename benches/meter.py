"""Appended to a copy of the callback, to put it under the clock of each thread. The clock's own cost counts too."""

import atexit
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

figures = {"loading": time.thread_time() - globals()["loading_began"], "hooks": 0.0, "thread": 0.0, "delay": 0.0}


def meter(owner: type, name: str, figure: str, clock: Callable[[], float]) -> None:
    method = getattr(owner, name)

    def metered(*arguments: Any, **options: Any) -> None:
        started = clock()
        method(*arguments, **options)
        figures[figure] += clock() - started

    metered.__name__ = name
    setattr(owner, name, metered)


callback = globals()["CallbackModule"]
for hook_name in [name for name in vars(callback) if name.startswith("v2_")]:
    meter(callback, hook_name, "hooks", time.thread_time)
meter(callback, "finish", "delay", time.perf_counter)
meter(globals()["Sender"], "run", "thread", time.thread_time)
atexit.register(lambda: (Path.home() / "figures.json").write_text(json.dumps(figures)))
