"""Runs of real playbooks that are recorded once in a session, for the tests that only examine the recording."""

import contextlib
import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from .controller import Ansible
from .machine import Daemon, Machine


@dataclass
class Recording:
    # The run as `Ansible.record` returns it.
    run: dict
    # The test's own daemon, on a copy of the database that the run was recorded into.
    daemon: Daemon
    # The spool of the machine that made the recording.
    spool: Path


def site_recording(shared_folders, machine, version):
    """Returns a run of site.yml by this version of Ansible, with a daemon for it on `machine`."""
    folder = shared_folders.get(f"site-{version}", lambda folder: record_site(folder, version))
    database = shutil.copy(folder / "backup.db", machine.home / "site.db")
    return Recording(
        run=json.loads((folder / "run.json").read_text()),
        daemon=machine.serve("--db", database),
        spool=Machine(folder).spool,
    )


def record_site(folder, version):
    with contextlib.closing(Machine(folder)) as machine:
        ansible = Ansible(machine, version)
        # With -v the output shows each result, so it can be imported and compared with the recording.
        run = ansible.record(machine.serve(), "site.yml", "-v", status=4, env={"PLAYLOG_LABELS": "prod"})
        machine.write("run.json", json.dumps(run))
        machine.run("backup", "backup.db")
