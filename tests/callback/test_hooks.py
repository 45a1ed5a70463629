"""No fault in the callback reaches Ansible, and each playbook of a command is a run."""

import atexit
import json
import os

import pytest

from playlog_callback.hooks import CallbackModule
from playlog_callback.sender import Sender

from .fakes import fake_play, fake_playbook, fake_stats


@pytest.fixture
def plugin(option_values, monkeypatch):
    """The plugin, with a sender that sends nothing and with no exit handler."""
    monkeypatch.setattr(Sender, "run", lambda sender: None)
    monkeypatch.setattr(atexit, "register", lambda *arguments: None)
    plugin = CallbackModule(option_values)
    yield plugin
    plugin.close_run()


def endings(plugin):
    last_lines = [journal.path.read_text().splitlines()[-1] for journal in plugin.command.sender.own_journals]
    return [json.loads(line).get("ending") for line in last_lines]


def test_a_playbook_that_had_no_recap_is_aborted_by_the_next(plugin, tmp_path):
    playbook = fake_playbook(tmp_path / "site.yml")
    plugin.v2_playbook_on_start(playbook)
    plugin.v2_playbook_on_start(playbook)
    plugin.v2_playbook_on_stats(fake_stats({}))
    assert endings(plugin) == ["aborted", "finished"]
    assert len(plugin._display.stdout) == 2
    assert plugin._display.stderr == []


def test_an_ad_hoc_command_prints_its_address_on_stderr(plugin):
    plugin.v2_playbook_on_start(fake_playbook())
    address = f"http://playlog.invalid/runs/{plugin.run.writer.journal.run_uuid}"
    assert plugin._display.stderr == [f"playlog: recording {address}"]


def test_each_kind_of_fault_costs_one_warning_and_the_recording_goes_on(plugin, tmp_path):
    plugin.v2_playbook_on_start(fake_playbook(tmp_path / "site.yml"))
    plugin.v2_runner_on_ok("not a result")
    plugin.v2_runner_on_ok("not a result")
    plugin.v2_runner_retry("not a result")
    plugin.v2_playbook_on_stats(fake_stats({}))
    warning = "[WARNING]: playlog: part of the run was not recorded: AttributeError in "
    assert plugin._display.stderr == [warning + "v2_runner_on_ok", warning + "v2_runner_retry"]
    assert endings(plugin) == ["finished"]


def test_a_full_spool_stops_the_recording(plugin, option_values, tmp_path):
    option_values["spool_limit_mb"] = 0
    plugin.v2_playbook_on_start(fake_playbook(tmp_path / "site.yml"))
    plugin.command.sender.failure = "connection refused"
    plugin.v2_playbook_on_play_start(fake_play())
    plugin.v2_playbook_on_stats(fake_stats({}))
    [warning] = plugin._display.stderr
    assert "recording stopped" in warning
    assert endings(plugin) == [None]


def test_only_the_controller_ends_the_run_when_it_exits(plugin, tmp_path):
    plugin.v2_playbook_on_start(fake_playbook(tmp_path / "site.yml"))
    plugin.finish(controller_pid=os.getppid())
    assert endings(plugin) == [None]

    plugin.finish(controller_pid=os.getpid())
    assert endings(plugin) == ["aborted"]
    [warning] = plugin._display.stderr
    assert "could not send the run to http://playlog.invalid (no answer in time)" in warning
