"""Records a dozen real runs of nightly.yml, with failures planted on known nights."""

import contextlib

from .controller import Ansible
from .machine import Machine

NIGHTS = range(1, 13)
# On these nights the playbook makes one host fail, and it passes again the night after.
FLAKY_NIGHTS = (3, 6)
# From this night on, an edit to the playbook makes every host fail.
REGRESSION_NIGHT = 10


def record_nights(folder):
    """Writes each night as it was recorded, N.jsonl, and as Ansible logged it, N.log."""
    with contextlib.closing(Machine(folder)) as machine:
        ansible = Ansible(machine, "2.19")
        daemon = machine.serve()
        playbook = ansible.folder / "nightly.yml"

        for night in NIGHTS:
            if night == REGRESSION_NIGHT:
                playbook.write_text(playbook.read_text().replace("port: 80\n", "port: 8080\n"))
            record_night(ansible, daemon, night)


def record_night(ansible, daemon, night):
    machine = ansible.machine
    log = machine.home / f"{night}.log"
    fails = night in FLAKY_NIGHTS or night >= REGRESSION_NIGHT

    env = {"ANSIBLE_LOG_PATH": str(log), "PLAYLOG_NAME": "nightly"}
    run = ansible.record(daemon, "nightly.yml", "--diff", "-e", f"night={night}", status=2 if fails else 0, env=env)
    machine.write(f"{night}.jsonl", machine.run("export", run["id"]).stdout)

    # Without the callback's line, the log is one that was written where playlog is not installed.
    lines = log.read_text().splitlines(keepends=True)
    log.write_text("".join(line for line in lines if "playlog: recording" not in line))
