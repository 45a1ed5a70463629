"""A user's machine: an empty home folder, the binary, and the processes started there."""

import json
import os
import re
import shutil
import signal
import subprocess

from . import BINARY, ROOT, eventually
from .api import Api
from .environments import environment

ANSIBLE_TIMEOUT_SECONDS = 180

# Matches the end of the daemon's "... is ready at http://127.0.0.1:8642", and captures the URL.
READY_LINE = re.compile(r"is ready at (\S+)")
# Matches the callback's "playlog: recording http://127.0.0.1:8642/runs/UUID", and captures the UUID.
RECORDING_LINE = re.compile(r"^playlog: recording \S+/runs/(\S+)$", re.M)

# A shell starts background jobs with Ctrl-C ignored, which children inherit unless it is handled here.
signal.signal(signal.SIGINT, signal.default_int_handler)


class Machine:
    def __init__(self, home):
        self.home = home
        self.binary = BINARY
        self.processes = []
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TZ": "UTC"}
        self.spool = home / ".local/state/playlog/spool"

    def run(self, *arguments, status=0, stdin=b"", env=None):
        """Runs playlog to its end, and checks its exit status."""
        command = [self.binary, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.home, env=self.env | (env or {}), input=stdin, capture_output=True)
        done.stdout = done.stdout.decode()
        done.stderr = done.stderr.decode()
        assert done.returncode == status, done.stderr
        return done

    def json(self, *arguments, **options):
        """Runs playlog with `--json`, and returns the value of each line."""
        output = self.run(*arguments, "--json", **options).stdout
        # splitlines() would also split at the Unicode line separators that JSON strings may hold.
        whole_lines = output.split("\n")[:-1]
        return [json.loads(line) for line in whole_lines]

    def write(self, name, content):
        """Writes text or bytes to a path that is absolute or relative to the home folder, and returns the path."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def start(self, command, env=None, **options):
        """Starts any program. It gets its own process group, so that `close` ends its children too."""
        options.setdefault("cwd", self.home)
        options.setdefault("stdin", subprocess.DEVNULL)
        process = subprocess.Popen(command, env=self.env | (env or {}), start_new_session=True, **options)
        self.processes.append(process)
        return process

    def start_server(self, command, is_ready, **options):
        """Starts a program, and waits until `is_ready` accepts its output. Returns the process and its log file."""
        log = self.home / f"server-{len(self.processes)}.log"
        with log.open("w") as output:
            process = self.start(command, stdout=output, stderr=output, **options)
        eventually(lambda: is_ready(log.read_text()) or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        return process, log

    def serve(self, *arguments, listen="127.0.0.1:0", **options):
        """Starts a daemon, and waits until it is ready."""
        command = [self.binary, "serve"]
        if listen:
            command += ["--listen", listen]
        command += map(str, arguments)

        process, log = self.start_server(command, has_daemons_url, **options)
        return Daemon(process, log)

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def has_daemons_url(output):
    # An example of curl follows the URL, so once it is there the URL cannot be half written.
    return "is ready at" in output and "curl" in output


class Daemon(Api):
    def __init__(self, process, log):
        self.process = process
        self.log = log
        super().__init__(READY_LINE.search(log.read_text())[1])

    def kill(self):
        self.process.kill()
        self.process.wait()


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
