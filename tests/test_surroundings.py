"""The callback among the programs that start Ansible, and beside other callbacks."""

import socket

import pytest

from support.controller import Ansible

GITHUB = {
    "GITHUB_SERVER_URL": "https://code.example.invalid",
    "GITHUB_REPOSITORY": "ops/site",
    "GITHUB_RUN_ID": "987654",
    "GITHUB_RUN_NUMBER": "12",
}
FORGEJO = {name.replace("GITHUB", "FORGEJO"): value for name, value in GITHUB.items()}
LOAD_CALLBACKS = {"ANSIBLE_LOAD_CALLBACK_PLUGINS": "1"}

SPOILING_CALLBACK = """
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "spoiler"

    def v2_playbook_on_stats(self, stats):
        stats.custom = None
"""


@pytest.fixture
def refusing_url():
    """The test holds the port, and does not listen on it."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


@pytest.mark.parametrize(
    ("env", "ending"),
    [(GITHUB, "987654"), (GITHUB | FORGEJO, "12"), (GITHUB | {"GITEA_ACTIONS": "true"}, "12")],
    ids=["github", "forgejo", "older forgejo"],
)
def test_the_link_to_the_job_has_the_number_that_its_system_uses(ansible, daemon, env, ending):
    run = ansible.record(daemon, "web-01", "-m", "debug", program="ansible", env=env | LOAD_CALLBACKS)
    assert run["ci_url"] == f"https://code.example.invalid/ops/site/actions/runs/{ending}"


def test_batches_are_numbered_under_ansible_runner(machine, daemon):
    peers = Ansible(machine, "peers")
    peers.folder.joinpath("batches.yml").write_text(
        "- {hosts: web, serial: 1, gather_facts: false, tasks: [debug: ]}\n"
    )
    arguments = ["run", peers.folder, "-p", "batches.yml", "--inventory", peers.folder / "inventory.yml"]
    env = {"ANSIBLE_CALLBACK_PLUGINS": str(machine.home / ".ansible/plugins/callback"), "PLAYLOG_FINAL_WAIT": "60"}
    peers.run(daemon.url, *arguments, program="ansible-runner", env=env)
    assert [play["batch"] for play in daemon.list("/runs/last/plays")] == [1, 2, 3]


def test_one_warning_does_not_hide_another_and_has_its_traceback_only_under_vvv(ansible, refusing_url):
    ansible.folder.joinpath("callback_plugins").mkdir()
    ansible.folder.joinpath("callback_plugins/spoiler.py").write_text(SPOILING_CALLBACK)
    ansible.folder.joinpath("one.yml").write_text("- {hosts: web-01, gather_facts: false, tasks: [debug: ]}\n")

    for flags in [[], ["-vvv"]]:
        output = ansible.run(refusing_url, "one.yml", "one.yml", *flags, env={"ANSIBLE_STDOUT_CALLBACK": "spoiler"})
        assert output.count("playlog: part of the run was not recorded: AttributeError") == 1
        assert output.count("playlog: could not send the run") == 1
        assert ("in record_finish" in output) == bool(flags)


def test_ansible_console_records_nothing_as_the_manual_says(ansible, machine, daemon):
    with machine.write("commands", "debug msg=typed\n").open() as commands:
        output = ansible.run(daemon.url, "web-01", program="ansible-console", stdin=commands)
    assert '"msg": "typed"' in output
    assert daemon.list("/runs") == []
