"""Tells whether ansible-pull has started the run, so that `localhost` is to be recorded under the machine's name."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .options import Options
from .owner import STAT_PARENT_INDEX, process_stat_fields

# A shell may stand between ansible-pull and the playbook.
MAX_ANCESTORS = 2
PS_TIMEOUT_SECONDS = 1


@dataclass
class Ancestor:
    parent_pid: int
    command_words: list[bytes]


def name_for_localhost(options: Options, host_limit: str | None) -> str | None:
    """The machine's own name if `localhost` is to be recorded under it. If not, a fleet that pulls is one host."""
    is_wanted = options.localhost_as_hostname
    if is_wanted is None:
        is_wanted = is_limit_of_ansible_pull(host_limit or "") or has_ansible_pull_as_ancestor()
    return socket.gethostname() if is_wanted else None


def is_limit_of_ansible_pull(host_limit: str) -> bool:
    """Unless it is given a limit, ansible-pull makes one such as `localhost,web1,web1.example.org,127.0.0.1`."""
    hosts = host_limit.split(",")
    return hosts[0] == "localhost" and hosts[-1] == "127.0.0.1"


def has_ansible_pull_as_ancestor() -> bool:
    pid = os.getppid()
    with contextlib.suppress(OSError, ValueError, IndexError, subprocess.SubprocessError):
        for _ in range(MAX_ANCESTORS):
            ancestor = ancestor_from_proc(pid) or ancestor_from_ps(pid)
            # The program is the first word, or the second after Python.
            if any(os.path.basename(word) == b"ansible-pull" for word in ancestor.command_words[:2]):
                return True
            pid = ancestor.parent_pid
    return False


def ancestor_from_proc(pid: int) -> Ancestor | None:
    """Only Linux has /proc. It is tried first because it is quick, and a container may have no `ps`."""
    try:
        command_line = Path(f"/proc/{pid}/cmdline").read_bytes()
        parent_pid = int(process_stat_fields(pid)[STAT_PARENT_INDEX])
    except FileNotFoundError:
        return None
    return Ancestor(parent_pid, command_line.split(b"\0"))


def ancestor_from_ps(pid: int) -> Ancestor:
    command = ["ps", "-ww", "-o", "ppid=", "-o", "args=", "-p", str(pid)]
    done = subprocess.run(command, input=b"", capture_output=True, check=True, timeout=PS_TIMEOUT_SECONDS)
    parent_pid, *command_words = done.stdout.split()
    return Ancestor(int(parent_pid), command_words)
