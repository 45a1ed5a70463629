"""The form of an event in a journal: one line of JSON, cut down if it is too large. See docs/events.md."""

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

# An event that is too large is cut to each of these lengths in turn, until it fits.
CUT_LENGTHS = (MIB, 65536, 4096, 256, 32, 0)
# When a list or a mapping is cut, each of its entries counts as this many characters.
CHARACTERS_PER_ENTRY = 4
CUTTABLE_FIELDS = ("payload", "diff", "label", "value")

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


def cut_to_fit(event: Json) -> bytes:
    """Cuts an event that is too large, in place and no further than it must, and returns its line."""
    for length in CUT_LENGTHS:
        cut_event(event, length)
        line = json_line(event)
        if len(line) <= MAX_EVENT_BYTES:
            break
    return line


def cut_event(event: Json, length: int) -> None:
    """Leaves at most `length` loop items and retries, shortens the bulky fields, and marks the event as cut."""
    event["cut"] = True
    event["items"] = keep_failures_first(event.get("items", []), length)
    event["retries"] = keep_failures_first(event.get("retries", []), length)

    for part in (event, *event["items"], *event["retries"]):
        for name in CUTTABLE_FIELDS:
            if name in part:
                part[name] = shortened(part[name], length)


def keep_failures_first(parts: list[Json], count: int) -> list[Json]:
    """Chooses at most `count` loop items or retries, preferring those that failed. They stay in their order."""
    failed = [index for index, part in enumerate(parts) if part.get("status") == "failed"]
    others = [index for index, part in enumerate(parts) if part.get("status") != "failed"]
    chosen = (failed + others)[:count]
    return [parts[index] for index in sorted(chosen)]


def shortened(value: Any, length: int) -> Any:
    """A copy of a JSON value in which every string, list and mapping is cut to `length`."""
    max_entries = length // CHARACTERS_PER_ENTRY
    if isinstance(value, dict):
        entries = list(value.items())[:max_entries]
        return {key[:length]: shortened(inner, length) for key, inner in entries}
    if isinstance(value, list):
        return [shortened(inner, length) for inner in value[:max_entries]]
    if isinstance(value, str) and len(value) > length:
        return value[:length] + "…"
    return value
