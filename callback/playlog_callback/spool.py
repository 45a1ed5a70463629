"""The spool is the folder where journals wait. This makes new journals there, and finds those that others left.

`playlog flush` has its own code for the same job. The fixtures in tests/journals hold the two to the same rules.
"""

from __future__ import annotations

import contextlib
import json
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, Callable

from .events import MIB
from .journal import Journal, JournalWriter
from .options import Options
from .owner import OwnerState, lock_as_owner, state_of_owner

BACKWARD_READ_BYTES = 65536
# An owner writes the first line as soon as it has made the file. One that has not done so in this time never will.
FIRST_LINE_TIMEOUT_SECONDS = 3600


def create_journal(options: Options, is_sending_failing: Callable[[], bool]) -> JournalWriter:
    """Starts the journal of a new run. Only this user can read it."""
    spool = options.spool_dir
    spool.mkdir(mode=0o700, parents=True, exist_ok=True)
    free_bytes = options.spool_limit_mb * MIB - spool_size(spool)

    path = spool / f"{uuid.uuid4()}.jsonl"
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
    lock_as_owner(descriptor)
    return JournalWriter(Journal(path, is_open=True), descriptor, free_bytes, is_sending_failing)


def spool_size(spool: Path) -> int:
    size = 0
    for path in spool.iterdir():
        # Another process may have sent and deleted the file since the folder was listed.
        with contextlib.suppress(OSError):
            size += path.stat().st_size
    return size


def leftover_journals(spool: Path, url: str, team_mark: str | None = None) -> Iterator[Journal]:
    """The journals for the daemon at `url`, except those whose owner is alive and so sends them itself."""
    for path in sorted(spool.glob("*.jsonl")):
        try:
            journal = read_leftover_journal(path, url, team_mark)
        except OSError:
            # Another process has sent and deleted the file, or it is another user's.
            continue
        except (ValueError, KeyError, TypeError, RecursionError):
            with contextlib.suppress(OSError):
                clear_away_unreadable(path)
            continue
        if journal is not None:
            yield journal


def clear_away_unreadable(path: Path) -> None:
    """Sets aside a journal whose first line is damaged, and deletes one whose owner never finished that line."""
    if not is_named_as_journal(path):
        return
    with path.open("rb") as file:
        first_line = file.readline()

    if not first_line.endswith(b"\n"):
        if time.time() - path.stat().st_mtime > FIRST_LINE_TIMEOUT_SECONDS:
            path.unlink()
    # The owner may have finished the line since it was first read.
    elif not is_run_start(first_line):
        Journal(path, is_open=False).set_aside()


def is_named_as_journal(path: Path) -> bool:
    """The callback names a journal after its run. Any other file is the user's own, and is left alone."""
    try:
        uuid.UUID(path.stem)
    except ValueError:
        return False
    return True


def is_run_start(line: bytes) -> bool:
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return False
    return isinstance(event, dict) and "url" in event and "owner" in event


def read_leftover_journal(path: Path, url: str, team_mark: str | None) -> Journal | None:
    """Returns None if the journal is for another daemon or another team, or if its owner is alive."""
    with path.open("rb") as file:
        run_start = json.loads(file.readline())
        if run_start["url"] != url:
            return None
        # The daemon gives a run to the team of the token that sends it.
        if team_mark is not None and run_start.get("team_mark", team_mark) != team_mark:
            return None

        owner_state = state_of_owner(run_start["owner"], file)
        if owner_state is OwnerState.ALIVE:
            return None

        is_complete = owner_state is OwnerState.DEAD or has_ended(file)
        return Journal(path, is_open=False, delete_when_sent=is_complete)


def has_ended(journal_file: BinaryIO) -> bool:
    """Whether the journal's last complete line is a JSON object whose top-level `type` is `run_end`."""
    try:
        event = json.loads(last_complete_line(journal_file))
    except (ValueError, RecursionError):
        return False
    return isinstance(event, dict) and event.get("type") == "run_end"


def last_complete_line(file: BinaryIO) -> bytes:
    """The last line that has its newline, or b"" if there is none."""
    size = file.seek(0, os.SEEK_END)
    end = start_of_line(file, size)
    if end == 0:
        return b""

    start = start_of_line(file, end - 1)
    file.seek(start)
    return file.read(end - start)


def start_of_line(file: BinaryIO, offset: int) -> int:
    """The offset just after the last newline before `offset`, or 0. It reads backward, since a journal can be large."""
    block_end = offset
    while block_end > 0:
        block_start = max(0, block_end - BACKWARD_READ_BYTES)
        file.seek(block_start)
        newline_index = file.read(block_end - block_start).rfind(b"\n")
        if newline_index >= 0:
            return block_start + newline_index + 1
        block_end = block_start
    return 0
