"""A run ends with Ansible's own recap, which settles what was rescued, or with the error that aborted it."""

from playlog_callback.ending import MAX_ERROR_LENGTH, TERMINATED, record_abort, record_finish
from playlog_callback.state import Failure
from playlog_callback.tasks import start_execution

from .fakes import fake_stats, fake_task, let_ansible_mask


def amendments(recorded):
    return [(amend["result"], amend["status"]) for amend in recorded("amend")]


def test_a_finished_run_has_the_recap_under_its_printed_names(run, recorded):
    record_finish(run, fake_stats({"web1": 0}))
    [recap] = recorded("recap")
    assert recap["hosts"] == {"web1": {"ok": 1, "failed": 0, "rescued": 0}}
    assert "carried" not in recap
    assert recorded("run_end")[0]["ending"] == "finished"


def test_an_include_is_the_first_to_lose_a_rescue_that_ansible_did_not_count(run, recorded):
    run.failures_by_host["web1"] = [Failure(1, "rescued", is_include=True), Failure(2, "rescued", is_include=False)]
    record_finish(run, fake_stats({"web1": 1}))
    assert amendments(recorded) == [(1, "failed")]


def test_the_rescues_of_an_earlier_playbook_are_not_counted_again(run, recorded):
    run.command.previous_recap = {"web1": {"rescued": 2}}
    run.failures_by_host["web1"] = [Failure(1, "failed", is_include=False), Failure(2, "failed", is_include=False)]
    record_finish(run, fake_stats({"web1": 3}))
    assert amendments(recorded) == [(1, "rescued")]
    assert recorded("recap")[0]["carried"] == {"web1": {"rescued": 2}}


def test_custom_stats_are_recorded_when_they_change_and_hidden_under_no_log(run, recorded):
    run.command.custom_stats.no_log_keys.add("key")
    record_finish(run, fake_stats({}, custom={"_run": {"key": "planted"}, "web1": {"restarts": 1}}))
    record_finish(run, fake_stats({}, custom={"_run": {"key": "planted"}, "web1": {"restarts": 2}}))
    records = [(record.get("host"), record["key"], record["value"]) for record in recorded("record")]
    assert records == [(None, "key", "hidden by no_log"), ("web1", "restarts", 1), ("web1", "restarts", 2)]


def test_an_aborted_run_has_the_start_of_the_last_error(run, display, recorded):
    display._errors["ERROR! " + "x" * 2 * MAX_ERROR_LENGTH] = 1
    record_abort(run, reason=None)
    [end] = recorded("run_end")
    assert end["ending"] == "aborted"
    assert end["error"] == "x" * MAX_ERROR_LENGTH


def test_an_interrupted_task_and_its_host_are_named_as_in_the_rest_of_the_run(run, recorded, monkeypatch):
    let_ansible_mask(monkeypatch, "hunter2")
    run.command.localhost_name = "web1"
    start_execution(run, "localhost", fake_task("Log in with hunter2"))
    record_abort(run, reason=TERMINATED)
    assert recorded("run_end")[0]["error"] == f'{TERMINATED}\nThe task "Log in with ?" was running on web1.'
