"""A dozen real runs of nightly.yml, made once for all the tests' processes."""

import fcntl
import re

from .machine import Ansible, Machine

NIGHTS = range(1, 13)
REGRESSION = 10


def nights(folder):
    """A folder with each night as it was recorded, N.jsonl, and as Ansible logged it, N.log."""
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / f"{NIGHTS[-1]}.jsonl").exists():
            machine = Machine(folder)
            try:
                record(machine)
            finally:
                machine.close()
    return folder


def record(machine):
    ansible, daemon = Ansible(machine, "2.19"), machine.serve()
    playbook = ansible.folder / "nightly.yml"
    for night in NIGHTS:
        if night == REGRESSION:
            playbook.write_text(playbook.read_text().replace("port: 80\n", "port: 8080\n"))
        log, status = machine.home / f"{night}.log", 2 if night in (3, 6) or night >= REGRESSION else 0
        arguments = ["nightly.yml", "--diff", "-e", f"night={night}"]
        env = {"ANSIBLE_LOG_PATH": str(log), "PLAYLOG_NAME": "nightly"}
        run = ansible.record(daemon, *arguments, status=status, env=env)
        log.write_text(re.sub(r".*playlog: recording.*\n", "", log.read_text()))
        machine.write(f"{night}.jsonl", machine.run("export", run["id"]).stdout)
