"""Reads a source file for the record, without its vaulted values and what it has under `no_log`.

The YAML is read by its indentation and is never parsed, so that the rest of the text and its line numbers stay.
"""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import os
import re
import sys
from pathlib import Path
from typing import Literal

import yaml

from .documents import TEXT_LOADER
from .events import MIB
from .masking import MASK, Masker
from .secrets import VAULT_HEADER

# Why a file that a run used is not recorded. docs/events.md explains each word.
Reason = Literal[
    "vaulted",
    "no_log",
    "too_large",
    "too_many",
    "unreadable",
    "computed_name",
    "outside_project",
    "inventory",
    "lookup",
    "copied",
    "other_host",
]

MAX_SOURCE_BYTES = MIB
# A task that was blanked shows it within this many lines of its start, since only its name and `no_log` are kept.
TASK_START_LINES = 3
VAULT_DIGEST_LENGTH = 12

# Matches the header and the hex digits of a vaulted value, whether real line breaks or `\n` stand between them.
VAULTED_VALUE = re.compile(r"\$ANSIBLE_VAULT;[^\s\\]+(?:(?:\s|\\[rn])+[0-9a-f]+(?![\w:.-]))+")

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
    source = read_source(path)
    if not source:
        return None

    shown = without_no_log(source)
    if no_log_task_line and task_start(shown, no_log_task_line) == task_start(source, no_log_task_line):
        # The task was not blanked, so its `no_log` comes from whatever includes the file, and covers all of the file.
        return None
    return shown


def read_source(path: str) -> str | None:
    """The file's text without its vaulted values, or None if `obstacle_to_reading` finds a reason."""
    if obstacle_to_reading(path):
        return None
    try:
        text = Path(path).read_bytes().decode(errors="replace")
    except OSError:
        return None
    return VAULTED_VALUE.sub(describe_vaulted_value, text)


def obstacle_to_reading(path: str) -> Reason | None:
    # Opening a pipe could block, or take what is meant for Ansible.
    if not os.path.isfile(path):
        return "unreadable"
    try:
        with open(path, "rb") as file:
            if file.read(len(VAULT_HEADER)) == VAULT_HEADER:
                return "vaulted"
        return "too_large" if os.path.getsize(path) > MAX_SOURCE_BYTES else None
    except OSError:
        return "unreadable"


def describe_vaulted_value(match: re.Match[str]) -> str:
    """A digest of the ciphertext shows that the value was changed, and is of no use for guessing the password."""
    ciphertext = match.group()
    digest = hashlib.sha256("".join(ciphertext.split()).encode()).hexdigest()[:VAULT_DIGEST_LENGTH]
    return f"(vaulted {digest})" + "\n" * ciphertext.count("\n")


def without_rewritten_secrets(source: str, masker: Masker) -> str:
    """Masks each YAML value that holds a known secret in a form that a search would miss, as when it is folded."""
    line_starts = [0, *itertools.accumulate(len(line) for line in source.splitlines(keepends=True)), len(source)]
    pieces = []
    done = 0
    with contextlib.suppress(yaml.YAMLError):
        for token in yaml.scan(source, Loader=TEXT_LOADER):
            if not isinstance(token, yaml.ScalarToken):
                continue
            start = line_starts[token.start_mark.line] + token.start_mark.column
            end = line_starts[token.end_mark.line] + token.end_mark.column
            written = source[start:end].rstrip()
            if token.value not in written and masker.mask(token.value).count(MASK) > masker.mask(written).count(MASK):
                pieces += [source[done:start], MASK, "\n" * written.count("\n")]
                done = start + len(written)
    return "".join(pieces) + source[done:]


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
