"""Runs real Ansible on local hosts, and says how much CPU it took."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

from .bench import PEERS, ROOT

PYTHON = shutil.which("python3", path=os.defpath) or sys.executable
CALLBACK = ROOT / "callback_plugin/playlog.py"


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_playbook(playbook: Path, hosts: int, home: Path, settings: dict[str, str]) -> float:
    inventory = "".join(f"node-{number:02}," for number in range(hosts))
    command = [str(PEERS / "ansible-playbook"), "-c", "local", "-i", inventory, str(playbook)]
    command += ["-e", f"ansible_python_interpreter={PYTHON} ansible_pipelining=true scratch={home}"]
    env = {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "ANSIBLE_REMOTE_TMP": f"{home}/remote"}
    before = cpu_of_children()
    subprocess.run(command, env=env | settings, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return cpu_of_children() - before


def with_playlog(url: str, folder: Path = CALLBACK.parent) -> dict[str, str]:
    return {"ANSIBLE_CALLBACK_PLUGINS": str(folder), "ANSIBLE_CALLBACKS_ENABLED": "playlog", "PLAYLOG_URL": url}
