"""Records the start of a run, with its metadata: the command line, the controller, the git checkout and the CI job."""

from __future__ import annotations

import getpass
import os
import platform
import re
import socket
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .ansible_api import ansible_version, command_arguments, extra_var_files, extra_vars_of, share_with_actions
from .events import EVENT_FORMAT, Json, timestamp
from .git import git_metadata
from .launcher import launch_metadata
from .owner import identify_process
from .revision import job_revision, with_job_revision
from .state import Run, SharedRun
from .version import VERSION

MAX_EXTRA_VAR_NAMES = 200

# Only these arguments are recorded, because one that Ansible adds later might hold a secret.
RECORDED_ARGUMENTS = """
    args ask_pass ask_vault_pass become become_ask_pass become_method become_password_file become_user check
    connection connection_password_file diff flush_cache force_handlers forks inventory listhosts listtags listtasks
    module_name module_path private_key_file remote_user scp_extra_args sftp_extra_args skip_tags ssh_common_args
    ssh_extra_args start_at_task step subset syntax tags timeout vault_ids vault_password_files verbosity version
""".split()
# These often hold secrets, so the record says only that they were given.
WITHHELD_ARGUMENTS = ("extra_vars", "module_args")


def record_run_start(run: Run, playbook: Any) -> None:
    extra_vars = extra_vars_of(playbook)
    options = run.command.options
    arguments = command_arguments()
    revision = job_revision(os.environ, extra_vars)
    fields = {
        "format": EVENT_FORMAT,
        "uuid": run.writer.journal.run_uuid,
        "at": timestamp(),
        "url": options.url,
        "team_mark": options.team_mark,
        "owner": asdict(identify_process(os.getpid())),
        "name": options.name,
        "labels": options.labels,
        "playbook": run.playbook_path,
        "inventory": describe_inventory(arguments.get("inventory")),
        "host_limit": arguments.get("subset"),
        "tags": sorted(arguments.get("tags") or ()),
        "skip_tags": sorted(arguments.get("skip_tags") or ()),
        "check_mode": bool(arguments.get("check")),
        "controller": socket.gethostname(),
        "user": user_name(),
        "ansible_version": ansible_version(),
        "python_version": platform.python_version(),
        "callback_version": VERSION,
        "working_directory": working_directory(),
        "arguments": {**recordable_arguments(arguments), **describe_extra_vars(playbook, arguments)},
        "change_url": revision.change_url,
        **launch_metadata(options, os.environ, extra_vars),
    }
    if run.playbook_path:
        git = git_metadata(Path(run.playbook_path).parent)
        fields.update(with_job_revision(git, revision))
    run.write("run_start", fields)

    run.shared = SharedRun(str(run.writer.journal.run_uuid), [label.strip() for label in options.labels])
    share_with_actions(playbook, run.shared)


def describe_inventory(sources: str | list[str] | None) -> str | None:
    """Joins the inventory's sources with commas. Each is a path, which is made absolute, or a list of hosts."""
    if not sources:
        return None
    if isinstance(sources, str):
        sources = [sources]

    descriptions = []
    for source in sources:
        is_host_list = "," in source
        descriptions.append(source.strip(",") if is_host_list else os.path.abspath(source))
    return ",".join(descriptions) or None


def recordable_arguments(arguments: Mapping[str, Any]) -> Json:
    recordable = {name: arguments[name] for name in RECORDED_ARGUMENTS if name in arguments}
    for name in WITHHELD_ARGUMENTS:
        if arguments.get(name):
            recordable[name] = "(withheld)"
    return recordable


def describe_extra_vars(playbook: Any, arguments: Mapping[str, Any]) -> Json:
    """What a retry needs of the extra vars: the files that were given, and only the names of the others."""
    given = arguments.get("extra_vars") or ()
    if not given:
        return {}
    inline = " ".join(text for text in given if not text.startswith("@"))
    # A name that the inline ones do not mention comes from a file.
    words = set(re.findall(r"\w+", inline))
    names = sorted(str(name) for name in extra_vars_of(playbook) if name in words)
    return {"extra_var_files": extra_var_files(), "extra_var_names": names[:MAX_EXTRA_VAR_NAMES]}


def working_directory() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None


def user_name() -> str:
    """The user's name, or the numeric id of a user who has none, as is common in a container."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return str(os.getuid())
