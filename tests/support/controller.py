"""Runs Ansible on a user's machine, with the callback."""

import re
import shutil
import subprocess

from . import ROOT
from .environments import environment

ANSIBLE_TIMEOUT_SECONDS = 180
# Matches the callback's "playlog: recording http://127.0.0.1:8642/runs/UUID", and captures the UUID.
RECORDING_LINE = re.compile(r"^playlog: recording \S+/runs/(\S+)$", re.M)


class Ansible:
    """One version of Ansible, in a copy of the test playbooks, with the callback set up as the README says."""

    def __init__(self, machine, version):
        self.machine = machine
        self.version = version
        self.bin = environment(version) / "bin"
        self.folder = shutil.copytree(ROOT / "tests/playbooks", machine.home / "deploy")
        self.env = {
            "PATH": f"{self.bin}:{machine.env['PATH']}",
            "PYTHONWARNINGS": "ignore",
            # A local connection would otherwise use the real user's home folder.
            "ANSIBLE_ASYNC_DIR": f"{machine.home}/async",
            "ANSIBLE_REMOTE_TMP": f"{machine.home}/remote",
        }

        config = machine.run("setup").stdout
        if version == "2.9":
            config = config.replace("callbacks_enabled", "callback_whitelist")
        (self.folder / "ansible.cfg").write_text(config + "inventory = inventory.yml\n")

    def start(self, url, *arguments, program="ansible-playbook", env=None, **options):
        """Starts one of Ansible's programs, with the callback sending to `url` if that is given."""
        full_env = dict(self.env)
        if url:
            full_env["PLAYLOG_URL"] = url
        full_env.update(env or {})

        command = [self.bin / program, *map(str, arguments)]
        return self.machine.start(
            command, full_env, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
        )

    def run(self, url, *arguments, status=0, **options):
        """Runs the program to its end, checks its exit status, and returns its output."""
        process = self.start(url, *arguments, **options)
        output, _ = process.communicate(timeout=ANSIBLE_TIMEOUT_SECONDS)
        assert process.returncode == status, output
        return output

    def shell(self, url, script, env=None, cwd=None, status=0):
        """Runs a script as a user would type it, with this Ansible and `playlog` on the PATH. Returns its stdout."""
        tools = self.machine.home / "bin"
        if not tools.exists():
            tools.mkdir()
            (tools / "playlog").symlink_to(self.machine.binary)
        full_env = self.machine.env | self.env | {"PLAYLOG_URL": url, "PLAYLOG_FINAL_WAIT": "60"} | (env or {})
        full_env["PATH"] = f"{tools}:{full_env['PATH']}"
        options = {"cwd": cwd or self.folder, "env": full_env, "stdin": subprocess.DEVNULL}
        done = subprocess.run(["sh", "-e", "-c", script], capture_output=True, text=True, **options)
        assert done.returncode == status, (script, done.stdout, done.stderr)
        return done.stdout

    def record(self, daemon, *arguments, env=None, **options):
        """Runs a command that makes one run. Returns the run as the daemon gives it, with Ansible's `output` added."""
        # On a loaded machine, the callback's usual wait at the end may be too short to deliver everything.
        env = {"PLAYLOG_FINAL_WAIT": "60"} | (env or {})
        output = self.run(daemon.url, *arguments, env=env, **options)
        assert "[WARNING]: playlog" not in output, output

        [uuid] = recorded_uuids(output)
        return daemon.get(f"/runs/{uuid}") | {"output": output}


def recorded_uuids(output):
    """Returns the UUID of each run that the callback announced in Ansible's output."""
    return RECORDING_LINE.findall(output)
