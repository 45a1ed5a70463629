"""Puts a stand-in in Ansible's place, and gives the tests a run to record into."""

import json

import pytest

from .fakes import CallbackBase, fake_playbook, install_ansible_modules

# The modules below import Ansible.
install_ansible_modules()

from playlog_callback.ansible_api import AnsibleLoader, AnsibleOutput  # noqa: E402
from playlog_callback.masking import Masker  # noqa: E402
from playlog_callback.options import read_options  # noqa: E402
from playlog_callback.secrets import SecretFinder  # noqa: E402
from playlog_callback.sender import Sender  # noqa: E402
from playlog_callback.spool import create_journal  # noqa: E402
from playlog_callback.state import Command, Run  # noqa: E402


@pytest.fixture
def option_values(tmp_path):
    """The options as Ansible gives them. No test connects to the URL."""
    return {
        "url": "http://playlog.invalid",
        "record_facts": True,
        "record_files": True,
        "record_payloads": True,
        "spool_dir": str(tmp_path / "spool"),
        "spool_limit_mb": 1024,
        "final_wait": 3,
    }


@pytest.fixture
def options(option_values):
    return read_options(option_values.get)


@pytest.fixture
def masker():
    return Masker()


@pytest.fixture
def secrets(masker):
    return SecretFinder(AnsibleLoader(fake_playbook()), masker)


@pytest.fixture
def run(options, masker, secrets):
    """A run whose journal is open and empty. Its sender is never started."""
    command = Command(options, AnsibleOutput(CallbackBase()), masker, secrets, Sender(options))
    writer = create_journal(options, command.sender.is_failing)
    yield Run(command, writer, playbook_path=None)
    writer.close()


@pytest.fixture
def display(run):
    return run.command.output.plugin._display


@pytest.fixture
def recorded(run):
    """A function that returns the events of one type in the run's journal."""

    def events_of_type(event_type):
        events = [json.loads(line) for line in run.writer.journal.path.read_bytes().splitlines()]
        return [event for event in events if event["type"] == event_type]

    return events_of_type
