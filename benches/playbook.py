"""Runs real Ansible on local hosts, and says how much CPU it took."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

from .bench import PEER_PROGRAMS, ROOT

# Modules run under the system's Python, as they would on a managed host.
HOST_PYTHON = shutil.which("python3", path=os.defpath) or sys.executable
CALLBACK = ROOT / "callback_plugin/playlog.py"
# If a playbook has this file beside it, that names its hosts.
INVENTORY_FILE = "hosts.ini"


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_playbook(playbook: Path, host_count: int, home: Path, settings: dict[str, str]) -> float:
    """Returns the seconds of CPU that Ansible took. `settings` are further environment variables."""
    inventory = "".join(f"node-{number:02}," for number in range(host_count))
    if (playbook.parent / INVENTORY_FILE).exists():
        inventory = str(playbook.parent / INVENTORY_FILE)
    variables = f"ansible_python_interpreter={HOST_PYTHON} ansible_pipelining=true scratch={home}"
    command = [str(PEER_PROGRAMS / "ansible-playbook"), "-c", "local", "-i", inventory, str(playbook), "-e", variables]
    env = {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "ANSIBLE_REMOTE_TMP": f"{home}/remote"}

    before = cpu_seconds_of_children()
    subprocess.run(command, env=env | settings, stdin=subprocess.DEVNULL, capture_output=True, check=True)
    return cpu_seconds_of_children() - before


def playlog_settings(url: str, callback_folder: Path = CALLBACK.parent) -> dict[str, str]:
    """Returns the environment variables that make Ansible record to the daemon at `url`."""
    return {
        "ANSIBLE_CALLBACK_PLUGINS": str(callback_folder),
        "ANSIBLE_CALLBACKS_ENABLED": "playlog",
        "PLAYLOG_URL": url,
    }
