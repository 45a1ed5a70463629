"""The form of an event in a journal: one line of JSON. See docs/events.md."""

from __future__ import annotations

import functools
import json
import time
from typing import Any, Dict, Literal

Json = Dict[str, Any]
Status = Literal["ok", "changed", "skipped", "failed", "rescued", "ignored", "unreachable"]

EVENT_FORMAT = 1
MIB = 1 << 20
MAX_EVENT_BYTES = 8 * MIB

TEXT_KEY_BY_LINES_KEY = {"stdout_lines": "stdout", "stderr_lines": "stderr"}

EVENT_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False)


def timestamp() -> str:
    """The present time in UTC, such as "2024-05-01T09:00:01.250Z".

    This avoids `datetime`, which touches many pages of memory. Ansible forks a worker for each result, and after a
    fork each page that is written to costs a page fault.
    """
    epoch_milliseconds = time.time_ns() // 1_000_000
    epoch_minute, milliseconds_in_minute = divmod(epoch_milliseconds, 60_000)
    seconds, milliseconds = divmod(milliseconds_in_minute, 1000)
    return f"{format_minute(epoch_minute)}:{seconds:02}.{milliseconds:03}Z"


@functools.lru_cache(maxsize=1)
def format_minute(epoch_minute: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M", time.gmtime(epoch_minute * 60))


def json_line(event: Json) -> bytes:
    return EVENT_ENCODER.encode(event).encode(errors="replace") + b"\n"
