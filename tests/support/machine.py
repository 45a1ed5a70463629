"""A user's machine: an empty home folder, the binary, and the processes started there."""

import json
import os
import re
import signal
import subprocess

from . import BINARY, eventually
from .api import Api

# Matches the end of the daemon's "... is ready at http://127.0.0.1:8642", and captures the URL.
READY_LINE = re.compile(r"is ready at (\S+)")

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
