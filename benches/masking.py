"""Measures what masking costs: in the callback with many known secrets, and in the daemon by the kind of text."""

import json
import random
import string
import subprocess
import uuid
from collections.abc import Iterator
from pathlib import Path

from support.events import lines, playbook_events

from .bench import PEER_PROGRAMS, Bench, Figures, Row
from .history import History
from .metering import callback_cost
from .servers import Playlog

SECRET_COUNT = 1000
OUTPUT_LINE_COUNT = 60_000
PLAYBOOK = """
- hosts: all
  gather_facts: false
  vars_files: [vault.yml]
  tasks:
    - command: cat {{ playbook_dir }}/output.txt
"""

LISTING_RESULT_COUNT = 2000
LINES_PER_LISTING = 100


def rows(bench: Bench, _: History) -> Iterator[Row]:
    yield callback_row(bench)
    yield daemon_row(bench)


def callback_row(bench: Bench) -> Row:
    playbook = write_vaulted_playbook(bench.new_folder())
    cost = callback_cost(bench, playbook, host_count=1)
    return Row(
        f"Callback's CPU, {SECRET_COUNT:,} vaulted secrets and {OUTPUT_LINE_COUNT:,} lines of output",
        f"{cost.share():.1%}",
        f"That is {cost.seconds:.2f} s. The bare run: {cost.bare_seconds:.1f} s",
    )


def write_vaulted_playbook(folder: Path) -> Path:
    """Writes a playbook that loads the vault and prints the output, in which one line has a secret."""
    generator = random.Random(1)
    alphabet = string.ascii_letters + string.digits
    secrets = ["".join(generator.choices(alphabet, k=24)) for _ in range(SECRET_COUNT)]
    (folder / "vault.yml").write_text("".join(f"vault_{index}: {secret}\n" for index, secret in enumerate(secrets)))
    (folder / "output.txt").write_text("\n".join([*listing(OUTPUT_LINE_COUNT - 1, "-"), secrets[0]]))

    password_file = folder / "password"
    password_file.write_text("opensesame")
    # The folder is Ansible's home folder in the runs.
    (folder / ".ansible.cfg").write_text(f"[defaults]\nvault_password_file = {password_file}\n")
    command = [str(PEER_PROGRAMS / "ansible-vault"), "encrypt", "--vault-password-file", "password", "vault.yml"]
    subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True)

    playbook = folder / "site.yml"
    playbook.write_text(PLAYBOOK)
    return playbook


def listing(line_count: int, first_character: str) -> list[str]:
    """Returns lines like those of `ls -l /etc`. The first names a file that makes the daemon apply its rules."""
    names = ["passwd", *(f"file-{number}.conf" for number in range(1, line_count))]
    return [f"{first_character}rw-r--r-- 1 root root {len(name) * 37} May  1 09:00 {name}" for name in names]


def daemon_row(bench: Bench) -> Row:
    figures = bench.alternate(
        {
            "dashes": lambda: measure_listings(bench, first_character="-"),
            "other": lambda: measure_listings(bench, first_character="d"),
        }
    )
    ratio = figures["dashes"]["daemon"] / figures["other"]["daemon"]
    return Row("Daemon's CPU for `ls -l` output, beside lines that begin with no dash", f"{ratio:.1f} times")


def measure_listings(bench: Bench, first_character: str) -> Figures:
    output = listing(LINES_PER_LISTING, first_character)
    payloads = [{"stdout": "\n".join(output), "stdout_lines": output, "id": n} for n in range(LISTING_RESULT_COUNT)]
    results = {f"node-{payload['id']}": {"status": "changed", "payload": payload} for payload in payloads}
    body = lines(playbook_events({"List": results})).encode()

    with Playlog(bench.new_folder()) as daemon:
        before = daemon.cpu_seconds()
        reply = daemon.client().request(f"/api/v1/runs/{uuid.uuid4()}/events", body)
        assert json.loads(reply)["acked"] > LISTING_RESULT_COUNT
        return {"daemon": daemon.cpu_seconds() - before}
