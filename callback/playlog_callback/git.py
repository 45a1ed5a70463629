"""Asks git about the checkout that holds a playbook."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from .events import Json
from .options import without_credentials

GIT_TIMEOUT_SECONDS = 1


def git_metadata(folder: Path) -> Json:
    """Describes the git checkout that holds the folder, if one does. What git does not tell in time is None."""
    root = git_root(folder)
    if root is None:
        return {}

    commit_and_branch = git_output(root, "rev-parse", "HEAD", "--abbrev-ref", "HEAD") or ""
    commit, _, branch = commit_and_branch.partition("\n")
    is_on_branch = branch not in ("", "HEAD")
    changes = git_output(root, "status", "--porcelain")
    remote = git_output(root, "ls-remote", "--get-url")
    return {
        "repository": str(root),
        "git_remote": without_credentials(remote) if remote else None,
        "git_commit": commit or None,
        "git_branch": branch if is_on_branch else None,
        "git_dirty": None if changes is None else bool(changes),
    }


def git_root(folder: Path) -> Path | None:
    for candidate in (folder, *folder.parents):
        if os.path.exists(candidate / ".git"):
            return candidate
    return None


def git_output(root: Path, *arguments: str) -> str | None:
    """What a git command prints, or None if git is missing, fails or is too slow."""
    # These options keep git from locking the index, and from starting a monitor that the repository configures.
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=", *arguments]
    try:
        done = subprocess.run(
            command, cwd=root, input=b"", capture_output=True, check=True, timeout=GIT_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return None
    return done.stdout.decode(errors="replace").strip()
