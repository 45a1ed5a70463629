"""Ansible on a system that has no /proc, such as macOS. Here its Python is only kept from opening the files there."""

import json
import os
import signal
import socket

import pytest

from support import eventually

HIDE_PROC = """
import re, sys

def refuse(event, arguments):
    if event == "open" and re.match(r"/proc/\\d", str(arguments[0])):
        raise FileNotFoundError(arguments[0])

sys.addaudithook(refuse)
"""
# The first task leaves a program running in a session of its own, as ssh does under ControlPersist.
PLAYBOOK = """
- hosts: web-01
  gather_facts: false
  tasks:
    - raw: setsid sh -c 'while [ -e ~/stay ]; do sleep 0.1; done' </dev/null >/dev/null 2>&1 &
    - raw: touch ~/waiting; while [ -e ~/stay -a ! -e ~/go ]; do sleep 0.1; done
"""


@pytest.fixture
def without_proc(machine):
    return {"PYTHONPATH": machine.write("hidden/sitecustomize.py", HIDE_PROC).parent}


def test_a_journal_is_kept_while_its_owner_lives_and_deleted_once_it_is_killed(ansible, machine, daemon, without_proc):
    stay = machine.write("stay", "")
    try:
        playbook = ansible.start(daemon.url, machine.write("stays.yml", PLAYBOOK), env=without_proc)
        eventually((machine.home / "waiting").exists)
        [journal] = machine.spool.iterdir()
        assert json.loads(journal.read_text().splitlines()[0])["owner"]["started"] is None

        machine.run("flush")
        assert journal.exists()
        # Without Ansible on the PATH, doctor's other checks fail at once.
        report = machine.run("doctor", "--url", daemon.url, env={"PATH": ""}, status=1).stdout
        assert "no journal is waiting" in report

        os.killpg(playbook.pid, signal.SIGKILL)
        playbook.wait()
        (machine.home / "go").touch()
        eventually(lambda: machine.run("flush") and not journal.exists())
        assert daemon.get("/runs/last")["counts"]["changed"] == 1
    finally:
        stay.unlink()


def test_ansible_pull_is_known_from_ps(ansible, machine, daemon, without_proc):
    # A script of that name stands in for the program, which would need a repository to pull.
    script = machine.write("ansible-pull", "#!/bin/sh\nansible localhost -m debug\nexit $?\n")
    script.chmod(0o755)
    env = without_proc | {"ANSIBLE_LOAD_CALLBACK_PLUGINS": "1"}
    run = ansible.record(daemon, program=script, env=env)
    assert [host["name"] for host in daemon.list(f"/runs/{run['id']}/hosts")] == [socket.gethostname()]
