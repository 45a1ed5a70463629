"""Finds the manual's examples, and runs its shell commands as a reader would, against servers of the test's own."""

import re
import shlex
import shutil
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

from . import ROOT

PAGES = [
    ROOT / "README.md",
    *sorted((ROOT / "docs").glob("*.md")),
    *sorted((ROOT / "packaging/collection").rglob("README.md")),
]
DEFAULT_URL = "http://127.0.0.1:8642"
COMMAND_TIMEOUT_SECONDS = 180

# A block inside a list is indented, and its closing fence has the same indent.
FENCED_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)
SERVE_LINE = re.compile(r"^playlog serve\b(.*)\n", re.M)

# A reader's callback finds the daemon at the default address. These give it the test's, and leave other commands to
# find the database as the reader's would.
USE_TEST_DAEMON = 'export PLAYLOG_URL="${PLAYLOG_URL:-$TEST_DAEMON_URL}"'
USE_TEST_DAEMON_AS_CALLBACK = f'case "$1" in doctor|flush) {USE_TEST_DAEMON};; esac'


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def file_name(self):
        """The name in a first line such as `# site.yml`, or None."""
        comment = re.match(r"# ([\w-]+\.\w+)\n", self.text)
        return comment[1] if comment else None


def page_name(path):
    return str(path.relative_to(ROOT)).removeprefix("docs/")


def blocks_of(path):
    text = path.read_text()
    blocks = []
    for match in FENCED_BLOCK.finditer(text):
        line = text.count("\n", 0, match.start()) + 1
        blocks.append(Block(page_name(path), line, match[2], textwrap.dedent(match[3])))
    assert len(re.findall(r"^\s*(?:```|~~~)", text, re.M)) == 2 * len(blocks), f"{path} has a fence that was not read"
    return blocks


def commands_with_output(session):
    """Splits a `console` block into pairs of a command and the output that is shown for it."""
    return re.findall(r"^\$ (.*\n)((?:(?!\$ ).*\n)*)", session, re.M)


def output_matches(shown, output):
    """Whether `output` is what the manual shows. `…` stands for any lines if it is alone, and else for any text."""
    pattern = ""
    for line in shown.splitlines():
        if line == "…":
            pattern += r"(?:.*\n)*?"
        else:
            pattern += ".*".join(map(re.escape, line.split("…"))) + r"\n"
    return re.fullmatch(pattern, output) is not None


class Terminal:
    """A shell whose folder and variables last from one example to the next.

    `replacements` maps what the manual names, such as an address, to what stands for it in the test.
    """

    def __init__(self, ansible, folder):
        self.machine = ansible.machine
        self.folder = folder
        self.daemon = None
        self.replacements = {}

        programs = self.machine.home / "programs"
        self.env = self.machine.env | ansible.env | {"PLAYLOG_FINAL_WAIT": "60", "ANSIBLE_PIPELINING": "true"}
        self.env["PATH"] = f"{programs}:{self.env['PATH']}"
        self.env["ANSIBLE_PYTHON_INTERPRETER"] = str(ansible.bin / "python")
        # Until a daemon has started, this keeps the callback from its default address.
        self.env["TEST_DAEMON_URL"] = "no-daemon"

        self.wrap("playlog", [self.machine.binary], USE_TEST_DAEMON_AS_CALLBACK)
        self.wrap("curl", [shutil.which("curl"), "--fail", "--silent", "--show-error", "--noproxy", "*"])
        for name in ("ansible-playbook", "ansible-pull"):
            self.wrap(name, [ansible.bin / name], USE_TEST_DAEMON)

    def wrap(self, name, command, preparation=""):
        script = f'#!/bin/sh\n{preparation}\nexec {shlex.join(map(str, command))} "$@"\n'
        self.machine.write(f"programs/{name}", script).chmod(0o755)

    def rewrite(self, text):
        for named, real in self.replacements.items():
            text = text.replace(named, str(real))
        return text

    def serve(self, *arguments):
        """Starts a daemon on a port that the system chooses, which stands for the manual's daemon from then on."""
        self.daemon = self.machine.serve(*arguments, env=self.env, cwd=self.folder)
        self.env["TEST_DAEMON_URL"] = self.daemon.url
        self.replacements[DEFAULT_URL] = self.daemon.url
        self.replacements["https://playlog.example.org"] = self.daemon.url

    def run(self, script, status=0):
        """Runs a script that stops at its first error. Returns stdout and stderr together, as a terminal shows them."""
        serve_line = SERVE_LINE.search(script)
        if not serve_line:
            return self.run_in_bash(self.rewrite(script), status)

        output = self.run(script[: serve_line.start()])
        self.serve(*shlex.split(re.sub(r"--listen \S+", "", serve_line[1]), comments=True))
        return output + self.run(script[serve_line.end() :], status)

    def run_in_bash(self, script, status):
        for address in re.findall(r"\b(?:https?|postgres)://(?:[^/\s]*@)?([^/\s]+)", script):
            is_own_server = address.startswith("127.0.0.1:") and address not in DEFAULT_URL
            assert is_own_server, f"nothing in the test stands for {address}"

        state = self.machine.home / "terminal.env"
        keep_state = f"trap 'env -0 > {shlex.quote(str(state))}' EXIT\n"
        done = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", keep_state + script],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=COMMAND_TIMEOUT_SECONDS,
        )
        assert done.returncode == status, f"{script}\n{done.stdout}"

        self.env = dict(variable.split("=", 1) for variable in state.read_text().split("\0") if variable)
        self.folder = Path(self.env["PWD"])
        return done.stdout
