"""Names the process that writes a journal, and tells whether it is still running.

`playlog flush` has its own code for the same job. The fixtures in tests/journals hold the two to the same rules.
"""

from __future__ import annotations

import contextlib
import enum
import fcntl
import os
import socket
import time
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from .events import Json

# These are places among the fields of /proc/PID/stat that follow the command's name.
STAT_STATE_INDEX = 0
STAT_PARENT_INDEX = 1
STAT_START_TIME_INDEX = 19
ZOMBIE_STATE = "Z"

# An owner of which nothing can be known is taken for dead when it has written nothing for this long.
SILENCE_TIMEOUT_SECONDS = 30 * 24 * 3600


@dataclass
class ProcessIdentity:
    """Names a process so that a later one with the same pid is not taken for it. It is a journal's `owner`."""

    machine: str | None
    # Containers can share a host name and a spool, but each has its own namespace of pids.
    namespace: str | None
    pid: int
    # This is the start time in clock ticks. It is None if the process has ended, or the system has no /proc.
    started: str | None


class OwnerState(enum.Enum):
    """What can be known of the process that wrote a journal."""

    ALIVE = enum.auto()
    DEAD = enum.auto()
    UNKNOWN = enum.auto()


def lock_as_owner(descriptor: int) -> None:
    """Where there is no /proc, holds a lock on the journal for as long as it is open.

    Elsewhere the lock is not needed, and on Linux's SMB mounts it would keep the sender from reading.
    """
    if identify_process(os.getpid()).started is None:
        # Some network file systems have no locks.
        with contextlib.suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def state_of_owner(owner: Json, journal_file: BinaryIO) -> OwnerState:
    state = observed_state(owner, journal_file)
    silent_seconds = time.time() - os.fstat(journal_file.fileno()).st_mtime
    if state is OwnerState.UNKNOWN and silent_seconds > SILENCE_TIMEOUT_SECONDS:
        return OwnerState.DEAD
    return state


def observed_state(owner: Json, journal_file: BinaryIO) -> OwnerState:
    """Compares a journal's `owner` with the process that has its pid at present."""
    present = identify_process(owner["pid"])
    if owner.get("machine") != present.machine or owner.get("namespace") != present.namespace:
        return OwnerState.UNKNOWN
    if not owner["started"]:
        return state_by_pid_and_lock(owner["pid"], journal_file)
    if owner["started"] == present.started:
        return OwnerState.ALIVE
    return OwnerState.DEAD


def state_by_pid_and_lock(pid: int, journal_file: BinaryIO) -> OwnerState:
    """Neither sign is enough alone.

    A pid is used again, a forked worker keeps the lock, and an older callback or a network file system may have taken
    none. A program that a worker starts, such as a lasting ssh, does not inherit the lock.
    """
    has_lock = is_locked(journal_file)
    if is_pid_in_use(pid) != has_lock:
        return OwnerState.UNKNOWN
    return OwnerState.ALIVE if has_lock else OwnerState.DEAD


def is_pid_in_use(pid: int) -> bool:
    try:
        # Signal 0 only asks whether the process exists.
        os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        # It is another user's.
        return True
    return True


def is_locked(file: BinaryIO) -> bool:
    try:
        # This lock is a shared one, so that two senders do not take each other for the owner.
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def identify_process(pid: int) -> ProcessIdentity:
    identity = ProcessIdentity(machine=socket.gethostname(), namespace=None, pid=pid, started=None)
    with contextlib.suppress(OSError):
        identity.namespace = os.readlink("/proc/self/ns/pid")
        identity.started = process_start_time(pid)
    return identity


def process_start_time(pid: int) -> str | None:
    """Returns None for a process that has ended but has not been reaped, and raises OSError for one that is gone."""
    stat_fields = process_stat_fields(pid)
    if stat_fields[STAT_STATE_INDEX] == ZOMBIE_STATE:
        return None
    return stat_fields[STAT_START_TIME_INDEX]


def process_stat_fields(pid: int) -> list[str]:
    # The command's name is in parentheses, and may itself hold any bytes.
    after_name = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2]
    return after_name.decode().split()
