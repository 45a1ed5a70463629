"""Cuts an event that is too large, and keeps both ends of each text: a program says at its end why it gave up.

The daemon masks what is left, so a cut must not part a secret from the name or the marker by which it is found.
`src/import/cutting` follows the same rules.
"""

from __future__ import annotations

import re
from typing import Any

from .events import MAX_EVENT_BYTES, MIB, TEXT_KEY_BY_LINES_KEY, Json, json_line

# An event that is too large is cut to each of these lengths in turn, until it fits.
CUT_LENGTHS = (MIB, 65536, 4096, 256, 32, 0)
# When a list or a mapping is cut, each of its entries counts as this many characters.
CHARACTERS_PER_ENTRY = 4
CUTTABLE_FIELDS = ("payload", "diff", "label", "value")

GAP = "\n…\n"
# The end of a text starts at the least indented of this many lines, which is not the inside of a nested value.
CANDIDATE_LINES = 100
# In one long line, a secret is taken to lie within this distance of its name.
SECRET_REACH = 512
# The body of a private key is shorter than this.
MAX_KEY_LENGTH = 16384
# Matches a sign that a secret may follow, such as the "pass" of "--password" or the "://" of a URL.
SECRET_SIGN = r"(?i)pass|pwd|secret|token|key|auth|cred|cookie|bearer|://| -[a-z]"


def cut_to_fit(event: Json) -> bytes:
    """Cuts an event that is too large, in place and no further than it must, and returns its line."""
    event["cut"] = True
    for part in parts_of(event):
        if "payload" in part:
            part["payload"] = without_repeated_lines(part["payload"])

    line = json_line(event)
    for length in CUT_LENGTHS:
        if len(line) <= MAX_EVENT_BYTES:
            break
        cut_event(event, length)
        line = json_line(event)
    return line


def parts_of(event: Json) -> list[Json]:
    return [event, *event.get("items", ()), *event.get("retries", ())]


def without_repeated_lines(value: Any) -> Any:
    """A copy of a JSON value without each field such as `stdout_lines` that has its `stdout` beside it."""
    if isinstance(value, dict):
        own_keys = [key for key in value if TEXT_KEY_BY_LINES_KEY.get(key) not in value]
        return {key: without_repeated_lines(value[key]) for key in own_keys}
    if isinstance(value, list):
        return [without_repeated_lines(inner) for inner in value]
    return value


def cut_event(event: Json, length: int) -> None:
    """Leaves at most `length` loop items and retries, and shortens the bulky fields."""
    event["items"] = keep_failures_first(event.get("items", []), length)
    event["retries"] = keep_failures_first(event.get("retries", []), length)

    for part in parts_of(event):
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
    if isinstance(value, dict):
        # A key is never cut, because its ending may be what marks its value as a secret.
        keys = [key for key in value if len(key) <= length]
        return {key: shortened(value[key], length) for key in keys[: length // CHARACTERS_PER_ENTRY]}
    if isinstance(value, list):
        return shortened_list(value, length)
    if isinstance(value, str):
        return shortened_text(value, length)
    return value


def shortened_list(values: list[Any], length: int) -> list[Any]:
    # Masking reads a list of strings as the lines of one text, so it is cut as one.
    if all(isinstance(value, str) for value in values):
        text = "\n".join(values)
        return shortened_text(text, length).split("\n") if len(text) > length else values

    end_entries = length // CHARACTERS_PER_ENTRY // 2
    if len(values) > 2 * end_entries:
        values = [*values[:end_entries], "…", *values[len(values) - end_entries :]]
    return [shortened(inner, length) for inner in values]


def shortened_text(text: str, length: int) -> str:
    """Keeps about `length` characters of a longer text, half from each end."""
    if len(text) <= length:
        return text
    head = text[: length // 2]
    tail = text[len(text) - length // 2 :]
    return safe_head(head) + GAP + after_key_body(safe_tail(tail))


def safe_head(head: str) -> str:
    whole_lines, line_break, _cut_line = head.rpartition("\n")
    if line_break:
        return whole_lines

    end = len(head)
    while True:
        reach_start = max(end - SECRET_REACH, 0)
        sign = re.search(SECRET_SIGN, head[reach_start:end])
        if sign is None:
            break
        end = reach_start + sign.start()
    space = head.rfind(" ", reach_start, end)
    return head[:end] if space < 0 else head[:space]


def safe_tail(tail: str) -> str:
    lines = tail.split("\n", CANDIDATE_LINES)
    with_text = [index for index in range(1, len(lines)) if lines[index].strip()]
    if with_text:
        first = min(with_text, key=lambda index: indent_of(lines[index]))
        return "\n".join(lines[first:])

    # The sign of a secret may be just before the tail, so the tail's start is treated as one.
    last_sign_end = 0
    for sign in re.finditer(SECRET_SIGN, tail):
        if sign.start() >= last_sign_end + 2 * SECRET_REACH:
            break
        last_sign_end = sign.end()
    rest = tail[last_sign_end + SECRET_REACH :]
    space = rest.find(" ", 0, SECRET_REACH)
    return rest if space < 0 else rest[space + 1 :]


def indent_of(line: str) -> int:
    """A diff's sign counts as indentation."""
    unsigned = line[1:] if line.startswith(("+", "-")) else line
    return len(line) - len(unsigned.lstrip(" \t"))


def after_key_body(tail: str) -> str:
    """Skips the rest of a private key whose BEGIN line was cut away."""
    end_line = tail.find("-----END ", 0, MAX_KEY_LENGTH)
    if end_line < 0 or "-----BEGIN " in tail[:end_line]:
        return tail
    return tail[end_line:]
