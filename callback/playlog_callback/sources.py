"""Reads a playbook or a task file for the record, without what it has under `no_log`.

The YAML is read by its indentation and is never parsed, so that the rest of the text and its line numbers stay.
"""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from .events import MIB
from .secrets import VAULT_HEADER

MAX_SOURCE_BYTES = MIB
# A task that was blanked shows it within this many lines of its start, since only its name and `no_log` are kept.
TASK_START_LINES = 3

# Matches `no_log: true`, `- no_log: "{{ quiet }}"` and `{command: id, no_log: yes}`, but not `no_log: false`.
NO_LOG_ENABLED = re.compile(r"(^[ -]*|[{,] *)no_log *: *(?!(false|no)\b)\S", re.IGNORECASE)
# Matches the start of the lines that are never blanked, such as `  no_log: true` and `  - name: Log in`.
ALWAYS_SHOWN_LINE = re.compile(r"[ -]*no_log *:| *- name:")
# Matches a whole line, and captures its indentation and list dash: "  - " from `  - command: id`.
LINE_WITH_INDENT = re.compile(r"^( *(?:- )?).*")


def recordable_source(path: str, no_log_task_line: int | None) -> str | None:
    """The file's text with its `no_log` parts blanked, or None if the file must not or cannot be recorded.

    `no_log_task_line` is the line of a task in the file that is known to run under `no_log`, if there is one.
    """
    content = read_source(path)
    if not content or content.startswith(VAULT_HEADER):
        return None

    source = content.decode(errors="replace")
    shown = without_no_log(source)
    if no_log_task_line and task_start(shown, no_log_task_line) == task_start(source, no_log_task_line):
        # The task was not blanked, so its `no_log` comes from whatever includes the file, and covers all of the file.
        return None
    return shown


def read_source(path: str) -> bytes | None:
    """The file's content, or None if it is too large or cannot be read."""
    try:
        if os.path.getsize(path) > MAX_SOURCE_BYTES:
            return None
        return Path(path).read_bytes()
    except OSError:
        return None


def task_start(source: str, line_number: int) -> list[str]:
    """The first lines of the task that starts at `line_number`, which counts from 1."""
    first = line_number - 1
    return source.split("\n")[first : first + TASK_START_LINES]


def without_no_log(source: str) -> str:
    """Blanks the lines of each task, block or play that has `no_log`, except for names and `no_log` itself."""
    lines = source.split("\n")

    hidden_indexes: set[int] = set()
    for index, line in enumerate(lines):
        if NO_LOG_ENABLED.search(line):
            first = first_line_of_mapping(lines, index)
            last = last_line_of_mapping(lines, index)
            hidden_indexes.update(range(first, last + 1))

    for index in hidden_indexes:
        lines[index] = blanked(lines[index])
    return "\n".join(lines)


def first_line_of_mapping(lines: list[str], key_index: int) -> int:
    """The index of the first line of the YAML mapping that has a key in `lines[key_index]`."""
    key_column = content_column(lines[key_index])
    first = key_index
    while first > 0:
        opens_list_item = "-" in lines[first][:key_column]
        follows_parent = content_column(lines[first - 1]) < key_column
        if opens_list_item or follows_parent:
            break
        first -= 1
    return first


def last_line_of_mapping(lines: list[str], key_index: int) -> int:
    """The index of the last line of the YAML mapping that has a key in `lines[key_index]`."""
    key_column = content_column(lines[key_index])
    for index in range(key_index + 1, len(lines)):
        margin_before_comment = lines[index][:key_column].partition("#")[0]
        opens_next_list_item = "-" in margin_before_comment
        is_outdented = content_column(lines[index]) < key_column
        if opens_next_list_item or is_outdented:
            return index - 1
    return len(lines) - 1


def content_column(line: str) -> int:
    """Where the line's content starts, after its indentation and list dashes.

    A blank line or a comment counts as indented without limit, so that it does not end a mapping.
    """
    content = line.strip()
    if not content or content.startswith("#"):
        return sys.maxsize
    return len(line) - len(line.lstrip(" -"))


def blanked(line: str) -> str:
    """Puts a comment in place of the line's content, unless the line is empty or is one that is always shown."""
    if not line.strip() or ALWAYS_SHOWN_LINE.match(line):
        return line
    return LINE_WITH_INDENT.sub(r"\1# hidden by no_log", line)
