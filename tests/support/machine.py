"""A user's machine: an empty home folder, the binary, and the processes started there."""

import json
import os
import re
import shutil
import signal
import subprocess

from . import BINARY, ROOT, TARGET, eventually, missing
from .api import Api

# A shell starts background jobs with Ctrl-C ignored, which children inherit unless it is handled here.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Machine:
    def __init__(self, home):
        self.home, self.binary = home, BINARY
        self.processes = []
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TZ": "UTC"}
        self.spool = home / ".local/state/playlog/spool"

    def run(self, *arguments, status=0, stdin=b"", env=None):
        command = [self.binary, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.home, env=self.env | (env or {}), input=stdin, capture_output=True)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments, **options):
        return [json.loads(line) for line in self.run(*arguments, "--json", **options).stdout.split("\n")[:-1]]

    def write(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def start(self, command, env=None, **options):
        options = {"cwd": self.home, "stdin": subprocess.DEVNULL, **options}
        process = subprocess.Popen(command, env=self.env | (env or {}), start_new_session=True, **options)
        self.processes.append(process)
        return process

    def serve(self, *arguments, listen="127.0.0.1:0", **options):
        log = self.home / f"daemon-{len(self.processes)}.log"
        with log.open("w") as output:
            command = [self.binary, "serve", *(["--listen", listen] if listen else []), *map(str, arguments)]
            return Daemon(self.start(command, stderr=output, **options), log)

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Daemon(Api):
    def __init__(self, process, log):
        self.process, self.log = process, log
        eventually(
            lambda: ("is ready at" in log.read_text() and "curl" in log.read_text()) or process.poll() is not None
        )
        assert process.poll() is None, log.read_text()
        super().__init__(re.search(r"is ready at (\S+)", log.read_text())[1])

    def kill(self):
        self.process.kill()
        self.process.wait()


class Ansible:
    """One version of Ansible, in a copy of the test playbooks, with the callback set up as the README says."""

    def __init__(self, machine, version):
        self.machine, self.version = machine, version
        self.bin = TARGET / "test-envs" / version / "bin"
        if not (self.bin / "ansible-playbook").exists():
            missing(f"there is no Python for Ansible {version}; see tests/run")
        self.folder = shutil.copytree(ROOT / "tests/playbooks", machine.home / "deploy")
        lines = machine.run("setup").stdout
        setting = "callback_whitelist" if version == "2.9" else "callbacks_enabled"
        (self.folder / "ansible.cfg").write_text(
            lines.replace("callbacks_enabled", setting) + "inventory = inventory.yml\n"
        )
        self.env = {"PATH": f"{self.bin}:{machine.env['PATH']}", "PYTHONWARNINGS": "ignore"}
        # A local connection would otherwise use the real user's home folder.
        self.env |= {"ANSIBLE_ASYNC_DIR": f"{machine.home}/async", "ANSIBLE_REMOTE_TMP": f"{machine.home}/remote"}

    def start(self, url, *arguments, program="ansible-playbook", env=None):
        env = self.env | ({"PLAYLOG_URL": url} if url else {}) | (env or {})
        options = {"cwd": self.folder, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return self.machine.start([self.bin / program, *map(str, arguments)], env, **options)

    def run(self, url, *arguments, status=0, **options):
        process = self.start(url, *arguments, **options)
        output = process.communicate(timeout=180)[0]
        assert process.returncode == status, output
        return output

    def record(self, daemon, *arguments, env=None, **options):
        """The one run that the command makes, as the daemon gives it."""
        output = self.run(daemon.url, *arguments, env={"PLAYLOG_FINAL_WAIT": "60"} | (env or {}), **options)
        assert "[WARNING]: playlog" not in output, output
        (uuid,) = recorded_uuids(output)
        return daemon.get(f"/runs/{uuid}") | {"output": output}


def recorded_uuids(output):
    return re.findall(r"^playlog: recording \S+/runs/(\S+)$", output, re.M)
